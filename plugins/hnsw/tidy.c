/* Removes rows: at once from answers, and from the graph and from memory when it next tidies. */
#include "hnsw/tidy.h"

#include <stdlib.h>

enum {
    ROWS_PER_WRITE = 64, /* Tidy when one row in this many was written */
    ROWS_PER_DOOMED = 4, /* With more doomed nodes than one in this many, detours lead nowhere */
};

static bool is_removed(const hnsw *index, uint32_t row) {
    return admitted_id(index, row, NULL) == REMOVED;
}

/* A removed node stays for as long as it has twins. Returns whether it is doomed. */
static bool doom_chain(hnsw *index, uint32_t node) {
    row_record *last = record_of(index, node);
    for (uint32_t twin; (twin = last->next_twin) != NO_ROW;) {
        if (is_removed(index, twin)) {
            note_of(index, twin)->role = ROW_DOOMED;
            last->next_twin = record_of(index, twin)->next_twin;
        } else {
            last = record_of(index, twin);
        }
    }
    if (!is_removed(index, node) || last != record_of(index, node)) {
        return false;
    }
    note_of(index, node)->role = ROW_DOOMED;
    row_table_remove(&index->nodes_by_hash, note_of(index, node)->hash, node);
    return true;
}

/* Returns whether the graph can be mended around the doomed nodes. */
static bool doom_removed(hnsw *index) {
    size_t nodes = 0, doomed = 0;
    for (uint32_t row = 0; row < index->row_count; row++) {
        if (note_of(index, row)->role == ROW_NODE) {
            nodes++;
            doomed += doom_chain(index, row);
        }
    }
    return doomed * ROWS_PER_DOOMED <= nodes;
}

static void clear_links(graph *links, uint32_t row) {
    for (unsigned level = 0; level <= graph_height(links, row); level++) {
        graph_write(&links->layers[level], row, NULL, 0);
    }
}

/* With the gate closed. */
static void free_doomed(hnsw *index) {
    graph *links = &index->graph;
    if (index->void_node != NO_ROW && note_of(index, index->void_node)->role == ROW_DOOMED) {
        index->void_node = NO_ROW;
    }
    bool needs_entry = links->entry != NO_ROW && note_of(index, links->entry)->role == ROW_DOOMED;
    if (needs_entry) {
        links->entry = NO_ROW;
    }
    for (uint32_t row = 0; row < index->row_count; row++) {
        row_note *note = note_of(index, row);
        if (note->role == ROW_DOOMED) {
            clear_links(links, row);
            note->role = ROW_FREE;
            index->free_count++;
        } else if (needs_entry && note->role == ROW_NODE) {
            graph_offer_entry(links, row);
        }
    }
    index->first_free = 0;
    index->removed_count = 0;
}

/* With the gate closed. `nodes` has room for every row. */
static void relink(linker *all, uint32_t *nodes) {
    hnsw *index = all->index;
    size_t count = 0;
    for (uint32_t row = 0; row < index->row_count; row++) {
        if (note_of(index, row)->role == ROW_NODE) {
            clear_links(&index->graph, row);
            nodes[count++] = row;
        }
    }
    index->graph.entry = NO_ROW;
    linkers_add(all, nodes, count, false);
}

static bool is_present(const void *index, uint32_t row) {
    return !is_removed(index, row);
}

/* Returns false if it was to link all nodes anew, but had to mend for lack of memory. */
static bool tidy_or_relink(linker *all, bool relinks) {
    hnsw *index = all->index;
    bool has_removed = index->removed_count > 0;
    if (has_removed && !doom_removed(index)) {
        relinks = true;
    }
    uint32_t *nodes = relinks ? malloc(index->row_count * sizeof *nodes) : NULL;
    bool as_planned = !relinks || nodes;
    if (has_removed && !nodes) {
        linkers_bypass_doomed(all);
    }
    gate_close(&index->gate);
    if (has_removed) {
        free_doomed(index);
    }
    for (uint32_t column = 0; column < index->column_count; column++) {
        column_index_tidy(&index->columns[column], is_present, index);
    }
    if (nodes) {
        relink(all, nodes);
    }
    gate_open(&index->gate);
    free(nodes);
    linkers_rescue(all);
    index->inserted_count = 0;
    return as_planned;
}

void tidy(linker *all) {
    tidy_or_relink(all, false);
}

bool tidy_is_due(const hnsw *index, size_t further_writes) {
    size_t writes = index->removed_count + index->inserted_count + further_writes;
    return writes * ROWS_PER_WRITE > index->row_count;
}

static bool remove_row(hnsw *index, ann_id id) {
    size_t cursor = 0;
    bool is_legal = id >= 0 && id <= INT32_MAX;
    uint32_t row = is_legal ? row_table_next(&index->rows_by_id, id, &cursor) : NO_ROW;
    if (row == NO_ROW) {
        return false;
    }
    row_table_remove(&index->rows_by_id, id, row);
    index->removed_count++;
    record_of(index, row)->id = REMOVED;
    return true;
}

hnsw_status hnsw_remove(hnsw *index, const ann_id *ids, uint64_t count) {
    linker *all = NULL;
    if (tidy_is_due(index, count) && !(all = linkers_create(index))) {
        return HNSW_NO_MEMORY;
    }
    uint64_t removed = 0;
    while (removed < count && remove_row(index, ids[removed])) {
        removed++;
    }
    if (all) {
        tidy(all);
        linkers_destroy(all);
    }
    return removed == count ? HNSW_OK : HNSW_UNKNOWN_ID;
}

hnsw_status hnsw_repair(hnsw *index) {
    linker *all = linkers_create(index);
    if (!all) {
        return HNSW_NO_MEMORY;
    }
    bool relinked = tidy_or_relink(all, true);
    linkers_destroy(all);
    return relinked ? HNSW_OK : HNSW_NO_MEMORY;
}
