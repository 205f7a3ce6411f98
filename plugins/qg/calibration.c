/* Asks for the neighbours of a few rows, to learn how distance grows with rank, and whether the
 * edges' codes find what the HNSW's own search does. */
#include <stdlib.h>

#include "common/sizes.h"
#include "qg/explorer.h"

enum { SAMPLE_ROWS = 63, DEEPEST_RANK = 1 << PROFILE_OCTAVES, TRIAL_K = 10, TRIAL_EFFORT = 100 };

/* Below this, as in very few dimensions, the rounding of a query's table drowns its neighbours. */
#define LEAST_TRIAL_RECALL 0.75

typedef struct {
    explorer explorer;
    float *vector;
    candidate distances[PROFILE_OCTAVES + 1][SAMPLE_ROWS]; /* With the sample as the row */
    uint32_t nearest[SAMPLE_ROWS][TRIAL_K];
} calibration;

static void aim(calibration *self, size_t sample) {
    const hnsw *base = self->explorer.index->base;
    probe *from = &self->explorer.walker.ranker.probe;
    code_store_get(&base->store, sample * base->roster.row_count / SAMPLE_ROWS, self->vector, from);
    probe_set_query(from, &base->store, self->vector);
}

/* The row itself has rank 0. */
static void measure_sample(calibration *self, size_t sample) {
    walker *finder = &self->explorer.walker;
    const beam *found = &finder->ranker.beam;
    aim(self, sample);
    finder->ranker.probe.is_precise = true;
    walker_descend(finder, finder->index->graph.entry, 0, DEEPEST_RANK + 1);
    walker_walk(finder, 0, DEEPEST_RANK / 4);
    for (size_t octave = 0; octave <= PROFILE_OCTAVES; octave++) {
        candidate ranked = found->items[smaller((size_t)1 << octave, found->count - 1)];
        self->distances[octave][sample] = candidate_make(candidate_distance(ranked), sample);
    }
    for (size_t place = 0; place < TRIAL_K; place++) {
        self->nearest[sample][place] =
            candidate_row(found->items[smaller(place, found->count - 1)]);
    }
}

static double try_edges(calibration *self, size_t sample) {
    const beam *found = &self->explorer.walker.ranker.beam;
    aim(self, sample);
    explorer_walk(&self->explorer);
    size_t hits = 0;
    for (size_t wanted = 0; wanted < TRIAL_K; wanted++) {
        for (size_t place = 0; place < found->count; place++) {
            hits += candidate_row(found->items[place]) == self->nearest[sample][wanted];
        }
    }
    return (double)hits / TRIAL_K;
}

static bool calibrate(calibration *self, qg *index) {
    for (size_t sample = 0; sample < SAMPLE_ROWS; sample++) {
        measure_sample(self, sample);
    }
    for (size_t octave = 0; octave <= PROFILE_OCTAVES; octave++) {
        candidates_sort(self->distances[octave], SAMPLE_ROWS);
        index->profile[octave] = candidate_distance(self->distances[octave][SAMPLE_ROWS / 2]);
    }
    if (!explorer_prepare(&self->explorer, TRIAL_K, TRIAL_EFFORT)) {
        return false;
    }
    double recall = 0;
    for (size_t sample = 0; sample < SAMPLE_ROWS; sample++) {
        recall += try_edges(self, sample) / SAMPLE_ROWS;
    }
    index->uses_edges = recall >= LEAST_TRIAL_RECALL;
    return true;
}

bool qg_calibrate(qg *index) {
    if (index->base->roster.row_count <= TRIAL_EFFORT) {
        return true;
    }
    calibration self = {.vector = malloc(index->base->store.quantizer.dimension * sizeof(float))};
    bool has_memory = explorer_init(&self.explorer, index) && self.vector &&
                      walker_reserve(&self.explorer.walker, DEEPEST_RANK + 1, 1) &&
                      calibrate(&self, index);
    explorer_free(&self.explorer);
    free(self.vector);
    return has_memory;
}
