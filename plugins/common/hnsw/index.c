/* Builds an index and inserts rows: numbers them, encodes them, publishes them, then links them. */
#include <stdlib.h>

#include "common/hnsw/tidy.h"
#include "common/parallel.h"
#include "common/random.h"
#include "common/sizes.h"

enum { ROWS_PER_CHUNK = 256 };

typedef struct {
    hnsw *index;
    linker *all;
    const ann_rows *source;
    uint32_t *rows; /* Where each vector of the source goes */
    size_t count;
} insertion;

static bool reserve(hnsw *index, size_t capacity) {
    return code_store_reserve(&index->store, capacity) && graph_reserve(&index->graph, capacity) &&
           arena_reserve(&index->notes, capacity * sizeof(row_note)) &&
           row_table_reserve(&index->nodes_by_hash, capacity) &&
           roster_reserve(&index->roster, capacity);
}

static index_status make_room(hnsw *index, size_t count) {
    size_t needed =
        index->roster.row_count + (count > index->free_count ? count - index->free_count : 0);
    if (needed <= index->roster.capacity) {
        return INDEX_OK;
    }
    if (needed > INT32_MAX) {
        return INDEX_TOO_LARGE;
    }
    gate_close(&index->gate);
    bool reserved = reserve(index, needed + index->roster.capacity / 4);
    gate_open(&index->gate);
    return reserved ? INDEX_OK : INDEX_NO_MEMORY;
}

/* Takes free rows first. They are dealt out at random, since a row's number decides its height. */
static void number_rows(const insertion *work) {
    hnsw *index = work->index;
    uint64_t random = index->roster.row_count;
    for (size_t i = 0; i < work->count; i++) {
        while (note_of(index, index->first_free)->role != ROW_FREE) {
            index->first_free++;
        }
        size_t place = random_below(&random, i + 1);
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
        row_table_add(&index->nodes_by_hash, note->hash, row);
        index->void_node = note->is_void ? row : index->void_node;
    } else {
        roster_record(&index->roster, row)->next_twin =
            roster_record(&index->roster, node)->next_twin;
        roster_record(&index->roster, node)->next_twin = row;
    }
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
    bool is_build = index->roster.row_count == 0;
    number_rows(work);
    parallel_for(index->settings.threads, work->count, ROWS_PER_CHUNK, encode_chunk, work);
    gate_close(&index->gate);
    for (size_t position = 0; position < work->count; position++) {
        roster_add(&index->roster, work->rows[position], work->source, position);
        give_role(work, work->rows[position]);
    }
    size_t reused = smaller(work->count, index->free_count);
    index->free_count -= reused;
    index->roster.row_count += work->count - reused;
    gate_open(&index->gate);
    link_nodes(work, is_build && index->settings.progress);
    if (roster_is_untidy(&index->roster, 0)) {
        tidy(work->all);
    }
}

index_status hnsw_insert(void *handle, const ann_rows *rows) {
    hnsw *index = handle;
    insertion work = {.index = index, .source = rows, .count = rows->vectors->count};
    index_status status = make_room(index, work.count);
    if (status != INDEX_OK || work.count == 0) {
        return status;
    }
    work.rows = calloc(work.count, sizeof *work.rows);
    work.all = work.rows ? linkers_create(index) : NULL;
    if (work.all) {
        insert(&work);
        linkers_destroy(work.all);
    } else {
        status = INDEX_NO_MEMORY;
    }
    free(work.rows);
    return status;
}

index_status hnsw_prepare(const index_settings *settings, const ann_rows *rows, void **handle) {
    hnsw *index = *handle = calloc(1, sizeof *index);
    if (!index) {
        return INDEX_NO_MEMORY;
    }
    index->settings = *settings;
    index->build_width = ann_integer(settings->arguments, "efConstruction");
    index->gate = GATE_INITIALIZER;
    index->void_node = NO_ROW;
    graph_init(&index->graph, ann_integer(settings->arguments, "M"));
    if (!roster_init(&index->roster, rows->column_count) ||
        !code_store_fit(&index->store, settings->set, settings->metric, rows->vectors)) {
        return INDEX_NO_MEMORY;
    }
    return index->store.quantizer.code_bytes > QUANTIZER_MOST_BYTES ? INDEX_TOO_LARGE : INDEX_OK;
}

void hnsw_seal(void *handle) {
    hnsw *index = handle;
    arena_free(&index->notes);
    row_table_free(&index->nodes_by_hash);
    row_table_free(&index->roster.rows_by_id);
}

void hnsw_destroy(void *handle) {
    hnsw *index = handle;
    hnsw_seal(index);
    code_store_free(&index->store);
    roster_free(&index->roster);
    graph_free(&index->graph);
    free(index);
}

uint64_t hnsw_bytes(const void *handle) {
    const hnsw *index = handle;
    size_t row_count = index->roster.row_count;
    size_t note_bytes = index->notes.data ? sizeof(row_note) : 0;
    return sizeof *index + code_store_bytes(&index->store, row_count) + row_count * note_bytes +
           graph_bytes(&index->graph, row_count) + roster_bytes(&index->roster) +
           index->nodes_by_hash.cells.bytes;
}
