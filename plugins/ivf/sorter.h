/* Finds the nearest of some centres for many rows of a store, on the byte kernel. */
#ifndef IVF_SORTER_H
#define IVF_SORTER_H

#include "common/byte_table.h"
#include "common/code_store.h"

/* Starts as all zero, and belongs to one thread. */
typedef struct {
    const code_store *store;
    byte_table table;
    byte_batch batch;
    probe reader;
    float
        least_spill; /* A row gets no second centre unless it is farther than this from its first */
    uint32_t *centres; /* The caller writes the rows here */
    float *costs, *products;
} sorter;

/* Returns false if memory is short. It is freed even then. */
bool sorter_allocate(sorter *self, isa set, const code_store *store, size_t most_centres);
void sorter_free(sorter *self);

/* Takes the first `count` of `centres`. */
void sorter_load(sorter *self, size_t count);
/* Writes the nearest centre of each row, as a row of the store, to homes[row]. Unless `spills` is
 * NULL, spills[row] gets a second centre that makes up for the first, or NO_ROW. */
void sorter_sort(sorter *self, const uint32_t *rows, size_t count, uint32_t *homes,
                 uint32_t *spills);

#endif
