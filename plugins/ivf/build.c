/* Builds an index: clusters the rows, stores them list by list, and encodes the lists. */
#include <stdlib.h>

#include "common/parallel.h"
#include "ivf/groups.h"
#include "ivf/ivf.h"

enum { ROWS_PER_CHUNK = 256, LISTS_PER_CHUNK = 8, STAGE_COUNT = 3 };

/* To score a row costs as much as to scan dozens, so the codes are longer than a graph's. */
#define NOISE 0.024

typedef struct {
    _Alignas(CACHE_LINE) probe encoder;
    bool met_void;
    short_scratch scratch;
} builder;

typedef struct {
    ivf *index;
    const ann_rows *source;
    builder *builders;
    run rows;
    groups members, guests;
    lists *filled;
} building;

/* Where in the source the i-th row lies: in its own order at first, and then list by list. */
static size_t position_of(const building *self, size_t number) {
    return self->members.rows ? self->members.rows[number] - self->rows.first : number;
}

static void store_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const building *self = context;
    code_store *store = &self->index->store;
    builder *own = &self->builders[thread];
    for (size_t i = begin; i < end; i++) {
        code_store_put(store, self->rows.first + i,
                       ann_row(self->source->vectors, position_of(self, i)), &own->encoder);
        own->met_void |= quantizer_is_void(&store->quantizer, own->encoder.vector.point);
    }
}

/* Rows that are scored together then share pages of memory. */
static bool store_by_list(building *self) {
    ivf *index = self->index;
    run centres = {index->lists.first_centre, index->lists.count};
    if (!groups_make(&self->members, self->rows, self->rows.count, centres, ivf_homes(index))) {
        return false;
    }
    parallel_for(index->settings.threads, self->rows.count, ROWS_PER_CHUNK, store_chunk, self);
    uint32_t *old_spills = index->freed.data; /* Which is empty as yet */
    memcpy(old_spills, ivf_spills(index) + self->rows.first, self->rows.count * sizeof *old_spills);
    for (size_t list = 0, next = 0; list < centres.count; list++) {
        for (size_t i = 0; i < self->members.sizes[list]; i++, next++) {
            uint32_t row = self->rows.first + next;
            roster_add(&index->roster, row, self->source, position_of(self, next));
            ivf_homes(index)[row] = centres.first + list;
            ivf_spills(index)[row] = old_spills[position_of(self, next)];
        }
    }
    roster_tidy(&index->roster);
    return true;
}

static void pick_step(const void *context, size_t number, uint32_t *start, uint32_t *end) {
    const ivf *index = context;
    /* The rows lie list by list, and training takes the first steps of its sample. */
    *end = index->first_row + number * 2654435761U % index->present_count;
    *start = ivf_homes(index)[*end];
}

static bool fit_coder(const building *self) {
    ivf *index = self->index;
    const index_settings *settings = &index->settings;
    short_plan plan = {
        .set = settings->set,
        .threads = settings->threads,
        .lines = short_lines(settings->arguments),
        .noise = NOISE,
        .bits_per_dimension = 2,
        .pick_step = pick_step,
        .context = index,
        .row_count = self->rows.count,
    };
    bool has_memory = short_coder_fit(&index->coder, &index->store, &plan);
    for (unsigned thread = 0; has_memory && thread < settings->threads; thread++) {
        has_memory =
            short_scratch_allocate(&self->builders[thread].scratch, &index->coder, &index->store);
    }
    return has_memory;
}

static void encode_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const building *self = context;
    const groups *both[] = {&self->members, &self->guests};
    for (size_t list = begin; list < end; list++) {
        for (size_t i = 0; i < ANN_COUNT(both); i++) {
            lists_append(self->filled, &self->index->coder, &self->index->store, list,
                         both[i]->rows + both[i]->starts[list], both[i]->sizes[list],
                         &self->builders[thread].scratch);
        }
    }
}

static bool fill_lists(building *self, lists *filled, run members) {
    ivf *index = self->index;
    run centres = {filled->first_centre, filled->count};
    if (!groups_make(&self->members, members, members.count, centres, ivf_homes(index)) ||
        !groups_make(&self->guests, members, members.count, centres, ivf_spills(index)) ||
        !lists_create(filled, &index->coder, self->members.sizes, self->guests.sizes)) {
        return false;
    }
    self->filled = filled;
    parallel_for(index->settings.threads, filled->count, LISTS_PER_CHUNK, encode_chunk, self);
    return ivf_calibrate(index, filled);
}

static bool passed(const building *self, uint64_t stage) {
    if (self->index->settings.progress) {
        self->index->settings.progress(stage, STAGE_COUNT);
    }
    return true;
}

static bool build(building *self) {
    ivf *index = self->index;
    index->roster.row_count = self->rows.first + self->rows.count;
    index->present_count = self->rows.count;
    for (uint32_t centre = 0; centre < index->first_row; centre++) {
        roster_record(&index->roster, centre)->id = REMOVED;
        ivf_spills(index)[centre] = NO_ROW;
    }
    parallel_for(index->settings.threads, self->rows.count, ROWS_PER_CHUNK, store_chunk, self);
    return ivf_cluster(index) && passed(self, 1) && store_by_list(self) && fit_coder(self) &&
           passed(self, 2) &&
           fill_lists(self, &index->regions,
                      (run){index->lists.first_centre, index->lists.count}) &&
           fill_lists(self, &index->lists, self->rows) && passed(self, STAGE_COUNT);
}

index_status ivf_fill(void *handle, const ann_rows *rows) {
    ivf *index = handle;
    unsigned threads = index->settings.threads;
    building self = {.index = index,
                     .source = rows,
                     .builders = lines_allocate(threads, sizeof *self.builders),
                     .rows = {index->first_row, rows->vectors->count}};
    bool has_memory = self.builders && ivf_reserve(index, self.rows.first + self.rows.count);
    for (unsigned thread = 0; has_memory && thread < threads; thread++) {
        has_memory = probe_allocate(&self.builders[thread].encoder, &index->store);
    }
    has_memory = has_memory && build(&self);
    for (unsigned thread = 0; self.builders && thread < threads; thread++) {
        index->has_voids |= self.builders[thread].met_void;
        probe_free(&self.builders[thread].encoder);
        short_scratch_free(&self.builders[thread].scratch);
    }
    groups_free(&self.members);
    groups_free(&self.guests);
    free(self.builders);
    return has_memory ? INDEX_OK : INDEX_NO_MEMORY;
}
