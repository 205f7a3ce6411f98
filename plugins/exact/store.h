/* The original rows with their ids, attributes and codes, in slots that are numbered without a gap.
 */
#ifndef EXACT_STORE_H
#define EXACT_STORE_H

#include "common/archive.h"
#include "common/row_table.h"
#include "exact/codes.h"

/* The row of a set: where its items lie in the pool. */
typedef struct {
    uint64_t first, count;
} item_span;

typedef struct {
    arena items;
    size_t used; /* With the items of removed rows */
} item_pool;

/* Starts as zeros with its settings. */
typedef struct {
    exact_settings settings;
    size_t count, row_bytes;
    arena rows, ids, attributes;
    item_pool pool;
    code_table codes;
    row_table slots_by_id; /* Empty until a row is to be removed, which few indexes ever see */
} row_store;

void store_free(row_store *store);
uint64_t store_memory(const row_store *store);
/* Saves a store that has had rows, or loads into a new one. */
void store_transfer(archive *file, row_store *store);

/* Returns false, with no row added, if memory runs out. */
bool store_append(row_store *store, const ann_rows *rows);

/* Comes before `store_remove`, and may run beside readers. Returns false if memory is short. */
bool store_prepare_removal(row_store *store);
/* Moves the last row into the slot of this id, if it is present. */
void store_remove(row_store *store, ann_id id);

static inline void *store_row(const row_store *store, size_t slot) {
    return (char *)store->rows.data + slot * store->row_bytes;
}

static inline const uint32_t *store_items(const row_store *store, item_span span) {
    return (const uint32_t *)store->pool.items.data + span.first;
}

static inline uint32_t *store_id(const row_store *store, size_t slot) {
    return (uint32_t *)store->ids.data + slot;
}

static inline int64_t *store_attribute(const row_store *store, size_t slot, size_t column) {
    return (int64_t *)store->attributes.data + slot * store->settings.column_count + column;
}

static inline bool store_passes(const row_store *store, size_t slot, const ann_filter *filter) {
    return !filter || *store_attribute(store, slot, filter->column) < filter->below;
}

#endif
