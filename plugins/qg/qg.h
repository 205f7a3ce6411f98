/* A quantized graph: an HNSW whose lists are full, and whose nodes hold a short code for each link.
 *
 * A search reads only the nodes that it expands, and knows their neighbours by those codes. Where
 * the codes cannot serve, it falls back on the HNSW's own search. */
#ifndef QG_QG_H
#define QG_QG_H

#include "common/hnsw/walker.h"
#include "common/short_coder.h"

enum { PROFILE_OCTAVES = 10 };

typedef struct {
    arena blocks;
    size_t block_count, node_bytes; /* For one node */
} edge_layer;

typedef struct {
    hnsw *base;
    short_coder coder;
    edge_layer layers[MOST_LAYERS];
    /* The distance from a typical row to its neighbour of rank 1, 2, 4 and so on. */
    float profile[PROFILE_OCTAVES + 1];
    bool uses_edges;
} qg;

static inline uint8_t *qg_blocks(const qg *index, unsigned level, uint32_t node) {
    const edge_layer *layer = &index->layers[level];
    return (uint8_t *)layer->blocks.data +
           graph_place(&index->base->graph.layers[level], node) * layer->node_bytes;
}

/* The steps of a build. Each returns false if memory is short. */
bool qg_encode_edges(qg *index);
/* Measures the profile, and whether the edges' codes lead to the neighbours. */
bool qg_calibrate(qg *index);

/* The calls of an index_library. Its arguments are M, efConstruction and bits, and its effort is
 * ef. */
index_status qg_prepare(const index_settings *settings, const ann_rows *rows, void **handle);
index_status qg_fill(void *handle, const ann_rows *rows);
void qg_transfer(archive *file, void *handle);
void qg_destroy(void *handle);
uint64_t qg_bytes(const void *handle);

void *qg_open(void *handle);
void qg_close(void *handle);
index_status qg_search(void *handle, const index_query *query, ann_id *ids);
uint64_t qg_distance_count(const void *handle);

#endif
