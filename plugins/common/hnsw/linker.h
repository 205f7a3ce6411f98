/* Chooses and changes the links of nodes, on the writer's threads. */
#ifndef COMMON_HNSW_LINKER_H
#define COMMON_HNSW_LINKER_H

#include "common/hnsw/walker.h"

/* One thread's memory. */
typedef struct {
    _Alignas(CACHE_LINE) hnsw *index;
    walker walker;
    probe rival;
    /* The nodes among which links are being chosen, nearest first. */
    candidate *pool;
    size_t pool_count;
    uint32_t *pool_rows;
    candidate *scores;
} linker;

/* One for each of the index's threads, or NULL if memory is short. They serve until it grows. */
linker *linkers_create(hnsw *index);
void linkers_destroy(linker *all);

/* Puts rows that are nodes, but have no links yet, into the graph. */
void linkers_add(linker *all, const uint32_t *rows, size_t count, bool reports_progress);

/* Replaces every link to a doomed node with one to a neighbour of such a node. */
void linkers_bypass_doomed(linker *all);

/* Fills the spare room of every list with its neighbours' neighbours. */
void linkers_fill_up(linker *all);

/* Gives a link from nearby to each node that the bottom layer does not reach from the entry. */
void linkers_rescue(linker *all);

#endif
