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

void sorter_sort(sorter *self, const uint32_t *rows, size_t count, uint32_t *homes) {
    const encoding *row = &self->reader.vector;
    size_t padded = self->table.padded_count;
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
            const float *products = self->products + (i - first) * padded;
            homes[rows[i]] =
                self->centres[self->table.floats->find_cheapest(self->costs, products, padded)];
        }
    }
}
