/* Builds an index and inserts rows: numbers them, encodes them, publishes them, then links them. */
#include <stdlib.h>

#include "common/parallel.h"
#include "hnsw/tidy.h"

enum { ROWS_PER_CHUNK = 256 };

typedef struct {
    hnsw *index;
    linker *all;
    const ann_rows *source;
    uint32_t *rows; /* Where each vector of the source goes */
    size_t count;
} insertion;

static bool reserve(hnsw *index, size_t capacity) {
    bool reserved = code_store_reserve(&index->store, capacity) &&
                    graph_reserve(&index->graph, capacity) &&
                    arena_reserve(&index->records, capacity * index->record_bytes) &&
                    arena_reserve(&index->notes, capacity * sizeof(row_note)) &&
                    row_table_reserve(&index->rows_by_id, capacity) &&
                    row_table_reserve(&index->nodes_by_hash, capacity);
    for (uint32_t column = 0; column < index->column_count; column++) {
        reserved = reserved && column_index_reserve(&index->columns[column], capacity);
    }
    if (reserved) {
        index->capacity = capacity;
    }
    return reserved;
}

static hnsw_status make_room(hnsw *index, size_t count) {
    size_t needed = index->row_count + (count > index->free_count ? count - index->free_count : 0);
    if (needed <= index->capacity) {
        return HNSW_OK;
    }
    if (needed > INT32_MAX) {
        return HNSW_TOO_LARGE;
    }
    gate_close(&index->gate);
    bool reserved = reserve(index, needed + index->capacity / 4);
    gate_open(&index->gate);
    return reserved ? HNSW_OK : HNSW_NO_MEMORY;
}

/* Takes free rows first. They are dealt out at random, since a row's number decides its height. */
static void number_rows(const insertion *work) {
    hnsw *index = work->index;
    uint64_t random = index->row_count;
    for (size_t i = 0; i < work->count; i++) {
        while (note_of(index, index->first_free)->role != ROW_FREE) {
            index->first_free++;
        }
        random = random * 6364136223846793005U + 1442695040888963407U;
        size_t place = (random >> 32) * (i + 1) >> 32;
        work->rows[i] = work->rows[place];
        work->rows[place] = index->first_free++;
    }
}

static void encode_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const insertion *work = context;
    code_store *store = &work->index->store;
    probe *encoder = &work->all[thread].rival;
    for (size_t i = begin; i < end; i++) {
        code_store_put(store, work->rows[i], ann_row(work->source->vectors, i), encoder);
        *note_of(work->index, work->rows[i]) = (row_note){
            .hash = probe_hash(encoder, store),
            .is_void = quantizer_is_void(&store->quantizer, encoder->vector.point),
        };
    }
}

/* The node with the same vector as this row, or NO_ROW. One that is on its way out does not count:
 * a row that is removed and inserted again is linked like any other. */
static uint32_t find_equal(const insertion *work, uint32_t row) {
    const hnsw *index = work->index;
    for (size_t cursor = 0;;) {
        uint32_t node = row_table_next(&index->nodes_by_hash, note_of(index, row)->hash, &cursor);
        if (node == NO_ROW || (has_admitted_row(index, node, NULL) &&
                               code_store_equal(&index->store, node, row, &work->all->rival))) {
            return node;
        }
    }
}

static void give_role(const insertion *work, uint32_t row) {
    hnsw *index = work->index;
    row_note *note = note_of(index, row);
    uint32_t node = find_equal(work, row);
    note->role = node == NO_ROW ? ROW_NODE : ROW_TWIN;
    if (node == NO_ROW) {
        record_of(index, row)->next_twin = NO_ROW;
        row_table_add(&index->nodes_by_hash, note->hash, row);
        index->void_node = note->is_void ? row : index->void_node;
    } else {
        record_of(index, row)->next_twin = record_of(index, node)->next_twin;
        record_of(index, node)->next_twin = row;
    }
}

/* With the gate closed. */
static void publish(const insertion *work, size_t position) {
    hnsw *index = work->index;
    uint32_t row = work->rows[position];
    row_record *record = record_of(index, row);
    record->id = work->source->ids[position];
    row_table_add(&index->rows_by_id, record->id, row);
    for (uint32_t column = 0; column < index->column_count; column++) {
        record->columns[column] = work->source->columns[column][position];
        column_index_add(&index->columns[column], record->columns[column], row);
    }
    give_role(work, row);
}

static int compare_rows(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* In order of their numbers, which is a random one: sorted input makes a poor graph. */
static void link_nodes(const insertion *work, bool reports_progress) {
    size_t count = 0;
    for (size_t i = 0; i < work->count; i++) {
        work->rows[count] = work->rows[i];
        count += note_of(work->index, work->rows[i])->role == ROW_NODE;
    }
    qsort(work->rows, count, sizeof *work->rows, compare_rows);
    linkers_add(work->all, work->rows, count, reports_progress);
}

static void insert(insertion *work) {
    hnsw *index = work->index;
    bool is_build = index->row_count == 0;
    number_rows(work);
    parallel_for(index->settings.threads, work->count, ROWS_PER_CHUNK, encode_chunk, work);
    gate_close(&index->gate);
    for (size_t position = 0; position < work->count; position++) {
        publish(work, position);
    }
    size_t reused = work->count < index->free_count ? work->count : index->free_count;
    index->free_count -= reused;
    index->row_count += work->count - reused;
    gate_open(&index->gate);
    link_nodes(work, is_build && index->settings.progress);
    index->inserted_count += work->count;
    if (tidy_is_due(index, 0)) {
        tidy(work->all);
    }
}

hnsw_status hnsw_insert(hnsw *index, const ann_rows *rows) {
    insertion work = {.index = index, .source = rows, .count = rows->vectors->count};
    hnsw_status status = make_room(index, work.count);
    if (status != HNSW_OK || work.count == 0) {
        return status;
    }
    work.rows = calloc(work.count, sizeof *work.rows);
    work.all = work.rows ? linkers_create(index) : NULL;
    if (work.all) {
        insert(&work);
        linkers_destroy(work.all);
    } else {
        status = HNSW_NO_MEMORY;
    }
    free(work.rows);
    return status;
}

static hnsw_status take_shape(hnsw *index, const ann_rows *rows) {
    index->columns = calloc(rows->column_count + 1, sizeof *index->columns);
    if (!index->columns || !code_store_fit(&index->store, index->settings.set,
                                           index->settings.metric, rows->vectors)) {
        return HNSW_NO_MEMORY;
    }
    if (index->store.quantizer.code_bytes > QUANTIZER_MOST_BYTES) {
        return HNSW_TOO_LARGE;
    }
    index->column_count = rows->column_count;
    index->record_bytes = sizeof(row_record) + rows->column_count * sizeof(int64_t);
    return HNSW_OK;
}

hnsw_status hnsw_prepare(const hnsw_settings *settings, const ann_rows *rows, hnsw **result) {
    hnsw *index = calloc(1, sizeof *index);
    if (!index) {
        return HNSW_NO_MEMORY;
    }
    index->settings = *settings;
    index->gate = GATE_INITIALIZER;
    index->void_node = NO_ROW;
    graph_init(&index->graph, settings->degree);
    hnsw_status status = take_shape(index, rows);
    if (status == HNSW_OK) {
        *result = index;
    } else {
        hnsw_destroy(index);
    }
    return status;
}

hnsw_status hnsw_build(const hnsw_settings *settings, const ann_rows *rows, hnsw **result) {
    hnsw *index = NULL;
    hnsw_status status = hnsw_prepare(settings, rows, &index);
    if (status != HNSW_OK) {
        return status;
    }
    status = hnsw_insert(index, rows);
    if (status == HNSW_OK) {
        *result = index;
    } else {
        hnsw_destroy(index);
    }
    return status;
}

void hnsw_destroy(hnsw *index) {
    for (uint32_t column = 0; column < index->column_count; column++) {
        column_index_free(&index->columns[column]);
    }
    free(index->columns);
    code_store_free(&index->store);
    graph_free(&index->graph);
    arena_free(&index->records);
    arena_free(&index->notes);
    row_table_free(&index->rows_by_id);
    row_table_free(&index->nodes_by_hash);
    free(index);
}

uint64_t hnsw_bytes(const hnsw *index) {
    size_t row_bytes = code_store_row_bytes(&index->store) + index->record_bytes + sizeof(row_note);
    uint64_t bytes = sizeof *index + index->row_count * row_bytes +
                     graph_bytes(&index->graph, index->row_count) + index->rows_by_id.cells.bytes +
                     index->nodes_by_hash.cells.bytes;
    for (uint32_t column = 0; column < index->column_count; column++) {
        bytes += column_index_bytes(&index->columns[column]);
    }
    return bytes;
}
