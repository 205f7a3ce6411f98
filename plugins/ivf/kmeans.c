/* Finds the regions' centres and then the lists' by k-means, on samples of the rows.
 *
 * A row is compared only with the few thousand centres that are nearest to its region, so the time
 * grows with the rows alone. Centres are stored as rows are, so for angular they are unit vectors.
 */
#include <stdlib.h>

#include "common/parallel.h"
#include "common/random.h"
#include "common/sizes.h"
#include "ivf/groups.h"
#include "ivf/ivf.h"

enum { MOST_RIVALS = 4096, ROWS_PER_CHUNK = 64 * BYTE_QUERY_GROUP, CENTRES_PER_CHUNK = 8 };

/* Rows for each centre, round by round. */
static const size_t SAMPLES[] = {16, 16, 16, 32, 32, 64};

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
    groups by_region, by_centre;
} clustering;

static void load_rivals(const clustering *self, worker *own, uint32_t region) {
    sorter *table = &own->sorter;
    bool takes_all = self->centres.count <= MOST_RIVALS;
    if (own->loaded == region || (takes_all && own->loaded != NO_ROW)) {
        return;
    }
    for (size_t i = 0; i < self->centres.count; i++) {
        uint32_t centre = self->centres.first + i;
        own->ranking[i] = candidate_make(0, centre);
        if (!takes_all) {
            probe_set_start(&table->reader, table->store, region);
            code_store_score(table->store, &table->reader, &centre, 1, NO_CANDIDATE,
                             &own->ranking[i]);
        }
    }
    candidates_sort(own->ranking, self->centres.count);
    size_t count = smaller(self->centres.count, MOST_RIVALS);
    for (size_t i = 0; i < count; i++) {
        table->centres[i] = candidate_row(own->ranking[i]);
    }
    sorter_load(table, count);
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
                    ivf_homes(self->index));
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

/* A centre without rows starts again at some row. */
static void move_centres(void *context, size_t begin, size_t end, unsigned thread) {
    const clustering *self = context;
    code_store *store = &self->index->store;
    const quantizer *shape = &store->quantizer;
    worker *own = &self->workers[thread];
    const encoding *read = &own->sorter.reader.vector;
    for (size_t centre = begin; centre < end; centre++) {
        size_t size = self->by_centre.sizes ? self->by_centre.sizes[centre] : 0;
        uint64_t random = centre;
        uint32_t seed = run_sample(self->rows, centre, self->centres.count) +
                        random_below(&random, self->rows.count / self->centres.count);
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

/* Leaves every row's nearest centre as its home. */
static bool cluster(clustering *self, run centres) {
    unsigned threads = self->index->settings.threads;
    self->centres = centres;
    groups_free(&self->by_centre);
    parallel_for(threads, centres.count, CENTRES_PER_CHUNK, move_centres, self);
    for (size_t round = 0; round < ANN_COUNT(SAMPLES); round++) {
        size_t taken = smaller(self->rows.count, SAMPLES[round] * centres.count);
        if (!assign(self, self->rows, taken) ||
            !groups_make(&self->by_centre, self->rows, taken, centres, ivf_homes(self->index))) {
            return false;
        }
        parallel_for(threads, centres.count, CENTRES_PER_CHUNK, move_centres, self);
    }
    return assign(self, self->rows, self->rows.count);
}

static bool cluster_twice(clustering *self) {
    const ivf *index = self->index;
    run regions = {0, index->regions.count},
        centres = {index->lists.first_centre, index->lists.count};
    if (!cluster(self, regions)) {
        return false;
    }
    memcpy(self->regions, ivf_homes(index), index->roster.row_count * sizeof *self->regions);
    if (!cluster(self, centres)) {
        return false;
    }
    self->centres = regions;
    return assign(self, centres, centres.count);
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
        own->ranking = malloc(index->lists.count * sizeof *own->ranking);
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
    free(self.workers);
    free(self.regions);
    return has_memory;
}
