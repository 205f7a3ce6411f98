/* Finds the regions' centres and then the lists' by k-means, on samples of the rows.
 *
 * A row is compared only with the few thousand centres of the regions around its own, so more lists
 * than that cost little more time. Centres are stored as rows are: for angular, as unit vectors. */
#include <stdlib.h>

#include "common/parallel.h"
#include "common/random.h"
#include "common/sizes.h"
#include "ivf/groups.h"
#include "ivf/ivf.h"

enum {
    MOST_RIVALS = 4096,
    ROWS_PER_CHUNK = 64 * BYTE_QUERY_GROUP,
    CENTRES_PER_CHUNK = 8,
    SPREAD_PAIRS = 255
};

/* Rows for each centre, round by round. */
static const size_t SAMPLES[] = {16, 16, 16, 32, 32, 64, 64, 128};

/* A second list pays for a row whose step is this share of the squared spread of all rows. Where
 * centres are nearer than that, it only makes the lists longer. */
#define SPILL_SHARE 0.6F

typedef struct {
    _Alignas(CACHE_LINE) sorter sorter;
    uint32_t loaded; /* The region whose rivals the sorter holds, or NO_ROW */
    candidate *ranking;
    float *sum;
} worker;

typedef struct {
    ivf *index;
    worker *workers;
    run rows, centres;
    uint32_t *regions; /* Of each row. All are 0 until the regions are found */
    uint32_t *spills;  /* NULL until the last round */
    size_t round;
    groups by_region, by_centre, centres_by_region;
} clustering;

static size_t list_rivals(const clustering *self, worker *own, uint32_t region) {
    sorter *table = &own->sorter;
    size_t count = 0, region_count = self->index->regions.count;
    probe_set_start(&table->reader, table->store, region);
    for (uint32_t other = 0; other < region_count; other++) {
        code_store_score(table->store, &table->reader, &other, 1, NO_CANDIDATE,
                         &own->ranking[other]);
    }
    candidates_sort(own->ranking, region_count);
    const groups *all = &self->centres_by_region;
    for (size_t place = 0; place < region_count; place++) {
        uint32_t other = candidate_row(own->ranking[place]);
        size_t taken = smaller(all->sizes[other], MOST_RIVALS - count);
        memcpy(table->centres + count, all->rows + all->starts[other], taken * sizeof *all->rows);
        count += taken;
    }
    return count;
}

static void load_rivals(const clustering *self, worker *own, uint32_t region) {
    bool takes_all = self->centres.count <= MOST_RIVALS;
    if (own->loaded == region || (takes_all && own->loaded != NO_ROW)) {
        return;
    }
    for (size_t i = 0; takes_all && i < self->centres.count; i++) {
        own->sorter.centres[i] = self->centres.first + i;
    }
    sorter_load(&own->sorter, takes_all ? self->centres.count : list_rivals(self, own, region));
    own->loaded = region;
}

static void sort_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const clustering *self = context;
    const uint32_t *rows = self->by_region.rows;
    while (begin < end) {
        uint32_t region = self->regions[rows[begin]];
        size_t stop = smaller(end, self->by_region.starts[region] + self->by_region.sizes[region]);
        load_rivals(self, &self->workers[thread], region);
        sorter_sort(&self->workers[thread].sorter, rows + begin, stop - begin,
                    ivf_homes(self->index), self->spills);
        begin = stop;
    }
}

static bool assign(clustering *self, run members, size_t taken) {
    const ivf *index = self->index;
    if (!groups_make(&self->by_region, members, taken, (run){0, index->regions.count},
                     self->regions)) {
        return false;
    }
    for (unsigned thread = 0; thread < index->settings.threads; thread++) {
        self->workers[thread].loaded = NO_ROW;
    }
    parallel_for(index->settings.threads, taken, ROWS_PER_CHUNK, sort_chunk, self);
    return true;
}

/* Gives each list's centre the nearest region as its home. */
static bool place_centres(clustering *self) {
    run centres = self->centres, regions = {0, self->index->regions.count};
    self->centres = regions;
    bool has_memory = assign(self, centres, centres.count) &&
                      groups_make(&self->centres_by_region, centres, centres.count, regions,
                                  ivf_homes(self->index));
    self->centres = centres;
    return has_memory;
}

/* At first each centre has its own stretch of the rows to pick from, so no two pick the same. */
static uint32_t pick_seed(const clustering *self, size_t centre) {
    uint64_t random = centre + self->round * self->centres.count;
    if (self->round > 0) {
        return self->rows.first + random_below(&random, self->rows.count);
    }
    return run_sample(self->rows, centre, self->centres.count) +
           random_below(&random, self->rows.count / self->centres.count);
}

/* A centre without rows starts again at some row. */
static void move_centres(void *context, size_t begin, size_t end, unsigned thread) {
    const clustering *self = context;
    code_store *store = &self->index->store;
    const quantizer *shape = &store->quantizer;
    worker *own = &self->workers[thread];
    const encoding *read = &own->sorter.reader.vector;
    for (size_t centre = begin; centre < end; centre++) {
        size_t size = self->by_centre.sizes ? self->by_centre.sizes[centre] : 0;
        uint32_t seed = pick_seed(self, centre);
        const uint32_t *rows = size ? self->by_centre.rows + self->by_centre.starts[centre] : &seed;
        size = larger(size, 1);
        memcpy(own->sum, shape->centre, shape->dimension * sizeof *own->sum);
        code_store_prefetch(store, &own->sorter.reader, rows, smaller(size, BYTE_PANEL_ROWS));
        for (size_t i = 0; i < size; i++) {
            probe_set_start(&own->sorter.reader, store, rows[i]);
            shape->floats->add_code(read->code, read->factors.scale / (float)size, shape->dimension,
                                    own->sum);
        }
        quantizer_make_row(shape, own->sum);
        code_store_put(store, self->centres.first + centre, own->sum, &own->sorter.reader);
    }
}

static bool settle_centres(clustering *self) {
    parallel_for(self->index->settings.threads, self->centres.count, CENTRES_PER_CHUNK,
                 move_centres, self);
    return self->centres.first == 0 || place_centres(self);
}

/* Leaves every row a home among the centres. */
static bool cluster(clustering *self, run centres, uint32_t *spills) {
    self->centres = centres;
    self->round = 0;
    groups_free(&self->by_centre);
    bool has_memory = settle_centres(self);
    while (has_memory && self->round < ANN_COUNT(SAMPLES)) {
        size_t taken = smaller(self->rows.count, SAMPLES[self->round++] * centres.count);
        has_memory =
            assign(self, self->rows, taken) &&
            groups_make(&self->by_centre, self->rows, taken, centres, ivf_homes(self->index)) &&
            settle_centres(self);
    }
    self->spills = spills;
    return has_memory && assign(self, self->rows, self->rows.count);
}

/* Half the median squared distance between two rows. */
static float measure_spread(const clustering *self) {
    probe *reader = &self->workers->sorter.reader;
    candidate distances[SPREAD_PAIRS];
    uint64_t random = 1;
    for (size_t i = 0; i < SPREAD_PAIRS; i++) {
        uint32_t other = self->rows.first + random_below(&random, self->rows.count);
        probe_set_start(reader, &self->index->store, run_sample(self->rows, i, SPREAD_PAIRS));
        code_store_score(&self->index->store, reader, &other, 1, NO_CANDIDATE, &distances[i]);
    }
    candidates_sort(distances, SPREAD_PAIRS);
    return fmaxf(candidate_distance(distances[SPREAD_PAIRS / 2]) / 2, 0);
}

static bool cluster_twice(clustering *self) {
    ivf *index = self->index;
    index->least_spill = SPILL_SHARE * measure_spread(self);
    for (unsigned thread = 0; thread < index->settings.threads; thread++) {
        self->workers[thread].sorter.least_spill = index->least_spill;
    }
    if (!cluster(self, (run){0, index->regions.count}, NULL)) {
        return false;
    }
    memcpy(self->regions, ivf_homes(index), index->roster.row_count * sizeof *self->regions);
    return cluster(self, (run){index->lists.first_centre, index->lists.count}, ivf_spills(index));
}

bool ivf_cluster(ivf *index) {
    unsigned threads = index->settings.threads;
    clustering self = {
        .index = index,
        .workers = lines_allocate(threads, sizeof *self.workers),
        .rows = {index->first_row, index->roster.row_count - index->first_row},
        .regions = calloc(index->roster.row_count, sizeof *self.regions),
    };
    bool has_memory = self.workers && self.regions;
    for (worker *own = self.workers; has_memory && own < self.workers + threads; own++) {
        own->ranking = malloc(index->regions.count * sizeof *own->ranking);
        own->sum = malloc(index->store.quantizer.dimension * sizeof *own->sum);
        has_memory = own->ranking && own->sum &&
                     sorter_allocate(&own->sorter, index->settings.set, &index->store,
                                     smaller(index->lists.count, MOST_RIVALS));
    }
    has_memory = has_memory && cluster_twice(&self);
    for (unsigned thread = 0; self.workers && thread < threads; thread++) {
        sorter_free(&self.workers[thread].sorter);
        free(self.workers[thread].ranking);
        free(self.workers[thread].sum);
    }
    groups_free(&self.by_region);
    groups_free(&self.by_centre);
    groups_free(&self.centres_by_region);
    free(self.workers);
    free(self.regions);
    return has_memory;
}
