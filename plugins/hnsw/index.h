/* What the files of the library share: the index, and its record of each row.
 *
 * A row is a node of the graph, or a twin: a copy of a node's vector, which hangs on that node in
 * a chain. As nodes, copies would fill each other's lists and every beam that came near them.
 *
 * A removed row loses its id at once, and stays in the graph until the next tidying frees it.
 *
 * Searches run inside the gate. The one writer closes it to move memory, to publish new rows and
 * to free old ones, and links nodes while it is open. */
#ifndef HNSW_INDEX_H
#define HNSW_INDEX_H

#include "common/code_store.h"
#include "common/column_index.h"
#include "common/gate.h"
#include "common/row_table.h"
#include "hnsw/graph.h"
#include "hnsw/hnsw.h"

#define REMOVED UINT32_MAX

typedef struct {
    _Atomic uint32_t id; /* Or REMOVED */
    _Atomic uint32_t next_twin;
    int64_t columns[];
} row_record;

typedef enum { ROW_FREE, ROW_NODE, ROW_TWIN, ROW_DOOMED } row_role;

/* For the writer alone. */
typedef struct {
    uint32_t hash;
    uint8_t role;
    bool is_void;
} row_note;

struct hnsw {
    hnsw_settings settings;
    code_store store;
    graph graph;
    gate gate;
    arena records;
    size_t record_bytes;
    uint32_t column_count;
    column_index *columns;
    size_t row_count, capacity;  /* Free rows count too */
    _Atomic uint32_t void_node;  /* No link leads to it for being near, so searches start there */
    atomic_size_t removed_count; /* Since the last tidying */

    /* For the writer alone. */
    arena notes;
    row_table rows_by_id, nodes_by_hash;
    size_t free_count, first_free; /* No row before the latter is free */
    size_t inserted_count;         /* Since the last tidying */
};

static inline row_record *record_of(const hnsw *index, uint32_t row) {
    return (row_record *)((char *)index->records.data + row * index->record_bytes);
}

static inline row_note *note_of(const hnsw *index, uint32_t row) {
    return (row_note *)index->notes.data + row;
}

/* The row's id if it is there and passes the filter, which may be NULL; else REMOVED. */
static inline uint32_t admitted_id(const hnsw *index, uint32_t row, const ann_filter *filter) {
    const row_record *record = record_of(index, row);
    uint32_t id = record->id;
    return !filter || record->columns[filter->column] < filter->below ? id : REMOVED;
}

/* Whether the node or one of its twins is admitted. */
static inline bool has_admitted_row(const hnsw *index, uint32_t node, const ann_filter *filter) {
    uint32_t row = node;
    while (row != NO_ROW && admitted_id(index, row, filter) == REMOVED) {
        row = record_of(index, row)->next_twin;
    }
    return row != NO_ROW;
}

#endif
