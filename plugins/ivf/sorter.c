/* The nearest centre is the one for which half its square exceeds its product the least. */
#include "ivf/sorter.h"

#include <stdlib.h>

#include "common/sizes.h"

bool sorter_allocate(sorter *self, isa set, const code_store *store, size_t most_centres) {
    size_t length = store->quantizer.dimension, padded = round_up(most_centres, BYTE_PANEL_ROWS);
    *self = (sorter){
        .store = store,
        .centres = malloc(padded * sizeof *self->centres),
        .costs = malloc(padded * sizeof *self->costs),
        .products = malloc(BYTE_QUERY_GROUP * padded * sizeof *self->products),
    };
    return self->centres && self->costs && self->products &&
           byte_table_allocate(&self->table, set, most_centres, length) &&
           byte_batch_allocate(&self->batch, length) && probe_allocate(&self->reader, store);
}

void sorter_free(sorter *self) {
    byte_table_free(&self->table);
    byte_batch_free(&self->batch);
    probe_free(&self->reader);
    free(self->centres);
    free(self->costs);
    free(self->products);
}

void sorter_load(sorter *self, size_t count) {
    const encoding *centre = &self->reader.vector;
    self->table.padded_count = round_up(count, BYTE_PANEL_ROWS);
    for (size_t i = 0; i < count; i++) {
        probe_set_start(&self->reader, self->store, self->centres[i]);
        byte_table_put_code(&self->table, i, centre->code, centre->factors.scale);
        self->costs[i] = centre->factors.square / 2;
    }
    for (size_t i = count; i < self->table.padded_count; i++) {
        self->costs[i] = INFINITY;
    }
}

/* Some of the centres that are nearest to a row, the very nearest first. */
typedef struct {
    size_t count;
    uint32_t centres[CHEAPEST_COUNT];
} shortlist;

static shortlist find_near(const sorter *self, const float *products) {
    float least[CHEAPEST_COUNT];
    uint32_t places[CHEAPEST_COUNT];
    self->table.floats->find_cheapest(self->costs, products, self->table.padded_count, least,
                                      places);
    size_t best = 0;
    for (size_t i = 1; i < CHEAPEST_COUNT; i++) {
        best = least[i] < least[best] ? i : best;
    }
    shortlist near = {1, {self->centres[places[best]]}};
    for (size_t i = 0; i < CHEAPEST_COUNT; i++) {
        if (i != best && least[i] < INFINITY) {
            near.centres[near.count++] = self->centres[places[i]];
        }
    }
    return near;
}

/* A query misses a row's list when it lies along the step from that centre to the row. So the
 * second centre is near, and its step at a right angle to the first: the rule of SOAR. */
static uint32_t choose_spill(sorter *self, uint32_t row, const shortlist *near) {
    candidate from_row[CHEAPEST_COUNT], from_home[CHEAPEST_COUNT];
    probe_set_start(&self->reader, self->store, row);
    code_store_score(self->store, &self->reader, near->centres, near->count, NO_CANDIDATE,
                     from_row);
    float first = candidate_distance(from_row[0]), least = INFINITY;
    if (first <= self->least_spill) {
        return NO_ROW;
    }
    probe_set_start(&self->reader, self->store, near->centres[0]);
    code_store_score(self->store, &self->reader, near->centres, near->count, NO_CANDIDATE,
                     from_home);
    uint32_t best = NO_ROW;
    for (size_t i = 1; i < near->count; i++) {
        float second = candidate_distance(from_row[i]);
        float product = (first + second - candidate_distance(from_home[i])) / 2;
        float loss = second + product * (product / first);
        best = loss < least ? near->centres[i] : best;
        least = loss < least ? loss : least;
    }
    return best;
}

void sorter_sort(sorter *self, const uint32_t *rows, size_t count, uint32_t *homes,
                 uint32_t *spills) {
    const encoding *row = &self->reader.vector;
    for (size_t first = 0; first < count; first += BYTE_QUERY_GROUP) {
        size_t end = smaller(first + BYTE_QUERY_GROUP, count);
        for (size_t i = first; i < end; i++) {
            probe_set_start(&self->reader, self->store, rows[i]);
            byte_batch_add_code(&self->batch, &self->table, row->code, row->factors.scale);
        }
        code_store_prefetch(self->store, &self->reader, rows + end,
                            smaller(BYTE_QUERY_GROUP, count - end));
        byte_table_multiply(&self->table, &self->batch, self->products);
        for (size_t i = first; i < end; i++) {
            shortlist near =
                find_near(self, self->products + (i - first) * self->table.padded_count);
            homes[rows[i]] = near.centres[0];
            if (spills) {
                spills[rows[i]] = choose_spill(self, rows[i], &near);
            }
        }
    }
}
