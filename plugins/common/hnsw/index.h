/* What the files of the library share: the index, and its record of each row.
 *
 * A row is a node of the graph, or a twin: a copy of a node's vector, which hangs on that node in
 * a chain. As nodes, copies would fill each other's lists and every beam that came near them.
 *
 * A removed row loses its id at once, and stays in the graph until the next tidying frees it.
 *
 * Searches run inside the gate. The one writer closes it to move memory, to publish new rows and
 * to free old ones, and links nodes while it is open. */
#ifndef COMMON_HNSW_INDEX_H
#define COMMON_HNSW_INDEX_H

#include "common/code_store.h"
#include "common/gate.h"
#include "common/hnsw/graph.h"
#include "common/hnsw/hnsw.h"
#include "common/roster.h"

typedef enum { ROW_FREE, ROW_NODE, ROW_TWIN, ROW_DOOMED } row_role;

/* For the writer alone. */
typedef struct {
    uint32_t hash;
    uint8_t role;
    bool is_void;
} row_note;

typedef struct {
    index_settings settings;
    uint32_t build_width;
    code_store store;
    roster roster;
    graph graph;
    gate gate;
    _Atomic uint32_t void_node; /* No link leads to it for being near, so searches start there */

    /* For the writer alone. */
    arena notes;
    row_table nodes_by_hash;
    size_t free_count, first_free; /* No row before the latter is free */
} hnsw;

static inline row_note *note_of(const hnsw *index, uint32_t row) {
    return (row_note *)index->notes.data + row;
}

/* Whether the node or one of its twins is admitted. */
static inline bool has_admitted_row(const hnsw *index, uint32_t node, const ann_filter *filter) {
    uint32_t row = node;
    while (row != NO_ROW && roster_admit(&index->roster, row, filter) == REMOVED) {
        row = roster_record(&index->roster, row)->next_twin;
    }
    return row != NO_ROW;
}

#endif
