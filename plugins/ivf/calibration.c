/* Asks some rows about the others of their list, and sees how far the codes' estimates are off. */
#include <stdlib.h>

#include "common/sizes.h"
#include "ivf/ivf.h"

enum { SAMPLE_LISTS = 256 };

/* Where no pair of rows tells. */
#define CAUTIOUS_DEVIATION 1.0F
/* The errors' tail is what loses neighbours, and it may be longer than a normal one, of which this
 * share lies within this many deviations. */
#define TAIL_SHARE 0.98
#define TAIL_DEVIATIONS 2.33F

typedef struct {
    const ivf *index;
    const lists *measured;
    short_scratch scratch;
    probe query;
    float *vector;
    candidate errors[SAMPLE_LISTS * BLOCK_ROWS];
    size_t count;
} calibration;

/* Of the first block. Each row is found, in order. */
static size_t estimate(calibration *self, const extent *list, float base, float allowance,
                       float *estimates) {
    const short_coder *coder = &self->index->coder;
    uint32_t found[BLOCK_ROWS];
    self->scratch.table.allowance = allowance;
    return coder->kernels->scan(&self->scratch.table, lists_blocks(self->measured, coder, list),
                                lists_rows(self->measured, list), 1, base, INFINITY, estimates,
                                found);
}

static void try_list(calibration *self, uint32_t number) {
    const code_store *store = &self->index->store;
    const extent *list = lists_extent(self->measured, number);
    const uint32_t *rows = lists_rows(self->measured, list);
    code_store_get(store, rows[list->count - 1], self->vector, &self->query);
    probe_set_query(&self->query, store, self->vector);
    short_coder_tabulate(&self->index->coder, &self->scratch, &self->query.vector);
    uint32_t centre = self->measured->first_centre + number;
    candidate base = NO_CANDIDATE, truths[BLOCK_ROWS];
    code_store_score(store, &self->query, &centre, 1, NO_CANDIDATE, &base);
    float plain[BLOCK_ROWS], lowered[BLOCK_ROWS];
    size_t count =
        smaller(estimate(self, list, candidate_distance(base), 0, plain), list->count - 1);
    estimate(self, list, candidate_distance(base), 1, lowered);
    code_store_score(store, &self->query, rows, count, NO_CANDIDATE, truths);
    for (size_t i = 0; i < count; i++) {
        float truth = candidate_distance(truths[i]);
        float unit = (plain[i] - lowered[i]) * short_reach(&self->index->coder, truth);
        if (unit > 0) {
            self->errors[self->count++] = candidate_make(fabsf(plain[i] - truth) / unit, 0);
        }
    }
}

bool ivf_calibrate(const ivf *index, lists *measured) {
    calibration self = {.index = index,
                        .measured = measured,
                        .vector = malloc(index->store.quantizer.dimension * sizeof(float))};
    bool has_memory = self.vector && probe_allocate(&self.query, &index->store) &&
                      short_scratch_allocate(&self.scratch, &index->coder, &index->store);
    size_t taken = smaller(measured->count, SAMPLE_LISTS);
    for (size_t i = 0; has_memory && i < taken; i++) {
        uint32_t list = i * measured->count / taken;
        if (lists_extent(measured, list)->count > 1) {
            try_list(&self, list);
        }
    }
    candidates_sort(self.errors, self.count);
    measured->deviation =
        self.count >= BLOCK_ROWS
            ? candidate_distance(self.errors[(size_t)(TAIL_SHARE * (double)self.count)]) /
                  TAIL_DEVIATIONS
            : CAUTIOUS_DEVIATION;
    short_scratch_free(&self.scratch);
    probe_free(&self.query);
    free(self.vector);
    return has_memory;
}
