/* The k best rows so far, by distance and then id. */
#ifndef EXACT_RANKING_H
#define EXACT_RANKING_H

#include <ann/base.h>
#include <math.h>

typedef struct {
    double distance;
    uint32_t id;
} neighbour;

/* A heap with the worst row on top, in memory that the caller owns. `capacity` is at least 1. */
typedef struct {
    neighbour *heap;
    size_t count, capacity;
} ranking;

/* No row farther than this can enter. */
static inline double ranking_limit(const ranking *best) {
    return best->count < best->capacity ? INFINITY : best->heap[0].distance;
}

void ranking_offer(ranking *best, neighbour row);

/* Writes the ids, nearest first, and leaves the ranking empty. */
void ranking_drain(ranking *best, ann_id *ids);

#endif
