/* Removes rows: at once from answers, and from the graph and from memory when it next tidies. */
#include "common/hnsw/tidy.h"

#include <stdlib.h>

enum {
    ROWS_PER_DOOMED = 4
}; /* With more doomed nodes than one in this many, detours lead nowhere */

static bool is_removed(const hnsw *index, uint32_t row) {
    return roster_admit(&index->roster, row, NULL) == REMOVED;
}

/* A removed node stays for as long as it has twins. Returns whether it is doomed. */
static bool doom_chain(hnsw *index, uint32_t node) {
    row_record *last = roster_record(&index->roster, node);
    for (uint32_t twin; (twin = last->next_twin) != NO_ROW;) {
        if (is_removed(index, twin)) {
            note_of(index, twin)->role = ROW_DOOMED;
            last->next_twin = roster_record(&index->roster, twin)->next_twin;
        } else {
            last = roster_record(&index->roster, twin);
        }
    }
    if (!is_removed(index, node) || last != roster_record(&index->roster, node)) {
        return false;
    }
    note_of(index, node)->role = ROW_DOOMED;
    row_table_remove(&index->nodes_by_hash, note_of(index, node)->hash, node);
    return true;
}

/* Returns whether the graph can be mended around the doomed nodes. */
static bool doom_removed(hnsw *index) {
    size_t nodes = 0, doomed = 0;
    for (uint32_t row = 0; row < index->roster.row_count; row++) {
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
    for (uint32_t row = 0; row < index->roster.row_count; row++) {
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
}

/* With the gate closed. `nodes` has room for every row. */
static void relink(linker *all, uint32_t *nodes) {
    hnsw *index = all->index;
    size_t count = 0;
    for (uint32_t row = 0; row < index->roster.row_count; row++) {
        if (note_of(index, row)->role == ROW_NODE) {
            clear_links(&index->graph, row);
            nodes[count++] = row;
        }
    }
    index->graph.entry = NO_ROW;
    linkers_add(all, nodes, count, false);
}

/* Returns false if it was to link all nodes anew, but had to mend for lack of memory. */
static bool tidy_or_relink(linker *all, bool relinks) {
    hnsw *index = all->index;
    bool has_removed = index->roster.removed_count > 0;
    if (has_removed && !doom_removed(index)) {
        relinks = true;
    }
    uint32_t *nodes = relinks ? malloc(index->roster.row_count * sizeof *nodes) : NULL;
    bool as_planned = !relinks || nodes;
    if (has_removed && !nodes) {
        linkers_bypass_doomed(all);
    }
    gate_close(&index->gate);
    if (has_removed) {
        free_doomed(index);
    }
    roster_tidy(&index->roster);
    if (nodes) {
        relink(all, nodes);
    }
    gate_open(&index->gate);
    free(nodes);
    linkers_rescue(all);
    return as_planned;
}

void tidy(linker *all) {
    tidy_or_relink(all, false);
}

index_status hnsw_remove(void *handle, const ann_id *ids, uint64_t count) {
    hnsw *index = handle;
    linker *all = NULL;
    if (roster_is_untidy(&index->roster, count) && !(all = linkers_create(index))) {
        return INDEX_NO_MEMORY;
    }
    uint64_t removed = 0;
    while (removed < count && roster_remove(&index->roster, ids[removed]) != NO_ROW) {
        removed++;
    }
    if (all) {
        tidy(all);
        linkers_destroy(all);
    }
    return removed == count ? INDEX_OK : INDEX_UNKNOWN_ID;
}

index_status hnsw_repair(void *handle) {
    linker *all = linkers_create(handle);
    if (!all) {
        return INDEX_NO_MEMORY;
    }
    bool relinked = tidy_or_relink(all, true);
    linkers_destroy(all);
    return relinked ? INDEX_OK : INDEX_NO_MEMORY;
}
