/* The original rows with their ids and attributes, in slots that are numbered without a gap. */
#ifndef EXACT_STORE_H
#define EXACT_STORE_H

#include "exact/settings.h"

/* The row of a set: where its items lie in the pool. */
typedef struct {
    uint64_t first, count;
} item_span;

typedef struct {
    uint32_t *items;
    size_t used, capacity; /* `used` includes the items of removed rows */
} item_pool;

/* Starts as zeros with its settings. */
typedef struct {
    exact_settings settings;
    size_t count, capacity, row_bytes;
    char *rows;
    uint32_t *ids;
    int64_t *attributes; /* Row by row */
    item_pool pool;
} row_store;

void store_free(row_store *store);
uint64_t store_memory(const row_store *store);

/* Returns false, with no row added, if memory runs out. */
bool store_append(row_store *store, const ann_rows *rows);

/* The slots of those ids that are present, ascending, for the caller to free; NULL without memory.
 */
uint32_t *store_find(const row_store *store, const ann_id *ids, size_t count, size_t *found);

/* Moves the last row into the slot. */
void store_remove(row_store *store, size_t slot);

static inline const void *store_row(const row_store *store, size_t slot) {
    return store->rows + slot * store->row_bytes;
}

static inline bool store_passes(const row_store *store, size_t slot, const ann_filter *filter) {
    return !filter ||
           store->attributes[slot * store->settings.column_count + filter->column] < filter->below;
}

#endif
