/* The layers of links.
 *
 * The paper draws each node's height at random. Here rows are numbered at random and every
 * ratio-th one rises a layer, so a list is found by arithmetic and not by a look-up.
 *
 * Links are relaxed atomics. A writer holds the node's lock; a reader holds none and may see a mix
 * of the old list and the new, all of whose rows are valid. */
#ifndef COMMON_HNSW_GRAPH_H
#define COMMON_HNSW_GRAPH_H

#include <pthread.h>
#include <stdatomic.h>

#include "common/arena.h"
#include "common/candidate.h"

enum { MOST_LAYERS = 20, MOST_LINKS = 512, LOCK_COUNT = 1024 };

/* A row plus one, so that fresh memory holds empty lists. A list ends at a 0 or when it is full. */
typedef _Atomic uint32_t graph_link;

typedef struct {
    arena lists;
    size_t list_bytes;
    uint32_t degree;
    uint32_t period; /* Holds the rows for which row + 1 is a multiple of it */
} graph_layer;

typedef struct {
    graph_layer layers[MOST_LAYERS];
    unsigned layer_count;
    _Atomic uint32_t entry; /* A highest node, or NO_ROW */
    pthread_mutex_t locks[LOCK_COUNT];
} graph;

void graph_init(graph *self, uint32_t degree);
void graph_free(graph *self);
/* May move the lists. Returns false if memory is short. */
bool graph_reserve(graph *self, size_t capacity);
size_t graph_bytes(const graph *self, size_t row_count);

/* The highest layer that holds the row. */
unsigned graph_height(const graph *self, uint32_t row);
/* Makes the row the entry if it is higher than the present one. */
void graph_offer_entry(graph *self, uint32_t row);

/* Returns the number of links. */
size_t graph_read(const graph_layer *layer, uint32_t row, uint32_t *links);
void graph_write(const graph_layer *layer, uint32_t row, const uint32_t *links, size_t count);

static inline pthread_mutex_t *graph_lock(graph *self, uint32_t row) {
    return &self->locks[row % LOCK_COUNT];
}

/* Among the rows of a layer that holds it. */
static inline size_t graph_place(const graph_layer *layer, uint32_t row) {
    return layer->period <= 1 ? row : row / layer->period;
}

static inline graph_link *graph_list(const graph_layer *layer, uint32_t row) {
    return (graph_link *)((char *)layer->lists.data + graph_place(layer, row) * layer->list_bytes);
}

/* NO_ROW at the end of a list that is not full. */
static inline uint32_t graph_follow(const graph_link *link) {
    return atomic_load_explicit(link, memory_order_relaxed) - 1;
}

#endif
