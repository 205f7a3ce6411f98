/* Adds, finds and removes the original rows. */
#include "exact/store.h"

#include "common/parallel.h"

enum { BYTES_PER_TASK = 4 << 20 };

typedef struct {
    char *target;
    const char *source;
} copy_job;

void store_free(row_store *store) {
    arena_free(&store->rows);
    arena_free(&store->ids);
    arena_free(&store->attributes);
    arena_free(&store->pool.items);
    codes_free(&store->codes);
    row_table_free(&store->slots_by_id);
}

uint64_t store_memory(const row_store *store) {
    return store->rows.bytes + store->ids.bytes + store->attributes.bytes +
           store->pool.items.bytes + codes_memory(&store->codes) + store->slots_by_id.cells.bytes;
}

static bool knows_slots(const row_store *store) {
    return store->slots_by_id.cell_count > 0;
}

/* The table grows in leaps, since each growth moves all of its entries. */
static bool reserve_table(row_store *store, size_t count) {
    size_t room = 1;
    while (room < count) {
        room += room / 4 + 1;
    }
    return row_table_reserve(&store->slots_by_id, room);
}

static bool reserve_slots(row_store *store, size_t count) {
    return (!knows_slots(store) || reserve_table(store, count)) &&
           arena_reserve(&store->rows, count * store->row_bytes) &&
           arena_reserve(&store->ids, count * sizeof(uint32_t)) &&
           arena_reserve(&store->attributes,
                         count * store->settings.column_count * sizeof(int64_t));
}

static item_span pool_append(item_pool *pool, const uint32_t *items, size_t count) {
    item_span span = {pool->used, count};
    if (count > 0) {
        memcpy((uint32_t *)pool->items.data + pool->used, items, count * sizeof *items);
    }
    pool->used += count;
    return span;
}

/* A full pool is replaced by one that leaves out the items of removed rows. */
static bool reserve_items(row_store *store, size_t added) {
    if ((store->pool.used + added) * sizeof(uint32_t) < store->pool.items.bytes) {
        return true;
    }
    item_span *spans = store->rows.data;
    size_t live = 0;
    for (size_t slot = 0; slot < store->count; slot++) {
        live += spans[slot].count;
    }
    item_pool pool = {0};
    if (!arena_reserve(&pool.items, (live + added + live / 4 + 1) * sizeof(uint32_t))) {
        return false;
    }
    for (size_t slot = 0; slot < store->count; slot++) {
        spans[slot] = pool_append(&pool, store_items(store, spans[slot]), spans[slot].count);
    }
    arena_free(&store->pool.items);
    store->pool = pool;
    return true;
}

static bool write_sets(row_store *store, const ann_vectors *sets) {
    if (!reserve_items(store, sets->offsets[sets->count] - sets->offsets[0])) {
        return false;
    }
    item_span *spans = store_row(store, store->count);
    for (size_t i = 0; i < sets->count; i++) {
        size_t count = sets->offsets[i + 1] - sets->offsets[i];
        spans[i] = pool_append(&store->pool, ann_row(sets, i), count);
    }
    return true;
}

static void copy_bytes(void *context, size_t begin, size_t end, unsigned thread) {
    const copy_job *job = context;
    memcpy(job->target + begin, job->source + begin, end - begin);
}

static bool write_dense(row_store *store, const ann_vectors *vectors) {
    copy_job job = {store_row(store, store->count), vectors->data};
    parallel_for(store->settings.build_threads, vectors->count * store->row_bytes, BYTES_PER_TASK,
                 copy_bytes, &job);
    return !codes_apply(&store->settings) ||
           codes_write(&store->codes, &store->settings, store->count, vectors);
}

bool store_append(row_store *store, const ann_rows *rows) {
    const ann_vectors *vectors = rows->vectors;
    if (vectors->count == 0) {
        return true;
    }
    bool are_sets = vectors->element == ANN_SETS;
    store->row_bytes = are_sets ? sizeof(item_span) : vectors->row_bytes;
    if (!reserve_slots(store, store->count + vectors->count) ||
        !(are_sets ? write_sets(store, vectors) : write_dense(store, vectors))) {
        return false;
    }
    for (size_t i = 0; i < vectors->count; i++, store->count++) {
        *store_id(store, store->count) = (uint32_t)rows->ids[i];
        if (knows_slots(store)) {
            row_table_add(&store->slots_by_id, (uint32_t)rows->ids[i], (uint32_t)store->count);
        }
        for (size_t column = 0; column < store->settings.column_count; column++) {
            *store_attribute(store, store->count, column) = rows->columns[column][i];
        }
    }
    return true;
}

bool store_prepare_removal(row_store *store) {
    if (knows_slots(store)) {
        return true;
    }
    if (!reserve_table(store, store->count)) {
        return false;
    }
    for (uint32_t slot = 0; slot < store->count; slot++) {
        row_table_add(&store->slots_by_id, *store_id(store, slot), slot);
    }
    return true;
}

static void move_row(row_store *store, uint32_t slot, uint32_t last) {
    row_table_remove(&store->slots_by_id, *store_id(store, last), last);
    row_table_add(&store->slots_by_id, *store_id(store, last), slot);
    memcpy(store_row(store, slot), store_row(store, last), store->row_bytes);
    *store_id(store, slot) = *store_id(store, last);
    for (size_t column = 0; column < store->settings.column_count; column++) {
        *store_attribute(store, slot, column) = *store_attribute(store, last, column);
    }
    if (codes_apply(&store->settings)) {
        codes_move(&store->codes, slot, last);
    }
}

void store_remove(row_store *store, ann_id id) {
    uint32_t key = (uint32_t)id;
    uint32_t slot = key == id ? row_table_next(&store->slots_by_id, key, &(size_t){0}) : NO_ROW;
    if (slot == NO_ROW) {
        return;
    }
    row_table_remove(&store->slots_by_id, key, slot);
    if (slot < --store->count) {
        move_row(store, slot, (uint32_t)store->count);
    }
}
