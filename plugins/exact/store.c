/* Adds, finds and removes the original rows. */
#include "exact/store.h"

#include <stdlib.h>

enum { ID_BUCKETS = 1 << 16 };

static size_t attribute_bytes(const row_store *store) {
    return store->settings.column_count * sizeof *store->attributes;
}

void store_free(row_store *store) {
    free(store->rows);
    free(store->ids);
    free(store->attributes);
    free(store->pool.items);
}

uint64_t store_memory(const row_store *store) {
    return store->capacity * (store->row_bytes + sizeof *store->ids + attribute_bytes(store)) +
           store->pool.capacity * sizeof *store->pool.items;
}

static bool resize(void *address, size_t bytes) {
    void *moved = realloc(*(void **)address, bytes + 1);
    if (moved) {
        *(void **)address = moved;
    }
    return moved;
}

static bool reserve_slots(row_store *store, size_t added) {
    if (store->count + added <= store->capacity) {
        return true;
    }
    size_t capacity = store->count + added + store->count / 4;
    if (!resize(&store->rows, capacity * store->row_bytes) ||
        !resize(&store->ids, capacity * sizeof *store->ids) ||
        !resize(&store->attributes, capacity * attribute_bytes(store))) {
        return false;
    }
    store->capacity = capacity;
    return true;
}

static item_span pool_append(item_pool *pool, const uint32_t *items, size_t count) {
    item_span span = {pool->used, count};
    if (count > 0) {
        memcpy(pool->items + pool->used, items, count * sizeof *items);
    }
    pool->used += count;
    return span;
}

/* A full pool is replaced by one that leaves out the items of removed rows. */
static bool reserve_items(row_store *store, size_t added) {
    if (store->pool.items && store->pool.used + added <= store->pool.capacity) {
        return true;
    }
    item_span *spans = (item_span *)store->rows;
    size_t live = 0;
    for (size_t slot = 0; slot < store->count; slot++) {
        live += spans[slot].count;
    }
    item_pool pool = {.capacity = live + added + live / 4 + 1};
    if (!(pool.items = malloc(pool.capacity * sizeof *pool.items))) {
        return false;
    }
    for (size_t slot = 0; slot < store->count; slot++) {
        spans[slot] = pool_append(&pool, store->pool.items + spans[slot].first, spans[slot].count);
    }
    free(store->pool.items);
    store->pool = pool;
    return true;
}

static bool copy_vectors(row_store *store, const ann_vectors *vectors) {
    char *end = store->rows + store->count * store->row_bytes;
    if (vectors->element != ANN_SETS) {
        memcpy(end, vectors->data, vectors->count * store->row_bytes);
        return true;
    }
    if (!reserve_items(store, vectors->offsets[vectors->count] - vectors->offsets[0])) {
        return false;
    }
    for (size_t i = 0; i < vectors->count; i++) {
        size_t count = vectors->offsets[i + 1] - vectors->offsets[i];
        ((item_span *)end)[i] = pool_append(&store->pool, ann_row(vectors, i), count);
    }
    return true;
}

bool store_append(row_store *store, const ann_rows *rows) {
    const ann_vectors *vectors = rows->vectors;
    if (vectors->count == 0) {
        return true;
    }
    store->row_bytes = vectors->element == ANN_SETS ? sizeof(item_span) : vectors->row_bytes;
    if (!reserve_slots(store, vectors->count) || !copy_vectors(store, vectors)) {
        return false;
    }
    size_t columns = store->settings.column_count;
    for (size_t i = 0; i < vectors->count; i++, store->count++) {
        store->ids[store->count] = (uint32_t)rows->ids[i];
        for (size_t column = 0; column < columns; column++) {
            store->attributes[store->count * columns + column] = rows->columns[column][i];
        }
    }
    return true;
}

static int compare_ids(const void *first, const void *second) {
    ann_id left = *(const ann_id *)first, right = *(const ann_id *)second;
    return (left > right) - (left < right);
}

static size_t id_bucket(ann_id id) {
    return (uint32_t)id * 0x9E3779B1U / (UINT32_MAX / ID_BUCKETS + 1);
}

/* A map from ids to slots would slow every build, and few indexes ever lose a row. */
static size_t match_ids(const row_store *store, const ann_id *sorted, size_t count,
                        uint32_t *slots) {
    bool wanted[ID_BUCKETS] = {false};
    for (size_t i = 0; i < count; i++) {
        wanted[id_bucket(sorted[i])] = true;
    }
    size_t found = 0;
    for (size_t slot = 0; slot < store->count && found < count; slot++) {
        ann_id id = store->ids[slot];
        if (wanted[id_bucket(id)] && bsearch(&id, sorted, count, sizeof id, compare_ids)) {
            slots[found++] = (uint32_t)slot;
        }
    }
    return found;
}

uint32_t *store_find(const row_store *store, const ann_id *ids, size_t count, size_t *found) {
    ann_id *sorted = malloc((count + 1) * sizeof *sorted);
    uint32_t *slots = sorted ? malloc((count + 1) * sizeof *slots) : NULL;
    *found = 0;
    if (slots && count > 0) {
        memcpy(sorted, ids, count * sizeof *ids);
        qsort(sorted, count, sizeof *sorted, compare_ids);
        *found = match_ids(store, sorted, count, slots);
    }
    free(sorted);
    return slots;
}

void store_remove(row_store *store, size_t slot) {
    size_t last = --store->count;
    size_t columns = store->settings.column_count;
    memmove(store->rows + slot * store->row_bytes, store_row(store, last), store->row_bytes);
    memmove(store->attributes + slot * columns, store->attributes + last * columns,
            attribute_bytes(store));
    store->ids[slot] = store->ids[last];
}
