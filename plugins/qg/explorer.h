/* The search along the edges' codes, and one thread's memory for it. */
#ifndef QG_EXPLORER_H
#define QG_EXPLORER_H

#include "common/bucket_queue.h"
#include "qg/qg.h"

/* How far a search goes. */
typedef struct {
    size_t k, effort;
    size_t width; /* Of its beam */
    size_t most_hops;
    size_t least_rank; /* It expands what may lie nearer than the node of this rank, unless that is
                          0 */
    float slack;       /* And what may lie within this share beyond the k-th distance */
} reach;

typedef struct {
    const qg *index;
    walker walker;
    short_scratch scratch;
    bucket_queue queue;
    reach reach;
} explorer;

/* These two return false if memory is short. An explorer is freed even then. */
bool explorer_init(explorer *self, const qg *index);
/* Sets the reach for this k and ef. */
bool explorer_prepare(explorer *self, size_t k, size_t effort);
void explorer_free(explorer *self);

/* Fills the walker's beam with the nodes that are nearest to its probe. */
void explorer_walk(explorer *self);

#endif
