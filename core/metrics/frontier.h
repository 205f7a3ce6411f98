/* Pareto frontiers of points for which more is better on both axes. */
#ifndef ANNB_METRICS_FRONTIER_H
#define ANNB_METRICS_FRONTIER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double recall, speed;
    const void *owner;
} annb_frontier_point;

/* Allows for the rounding in a mean of fractions. */
static inline bool annb_frontier_reaches(double recall, double floor) {
    return recall >= floor - 1e-9;
}

/* Moves the points that no other beats to the front, by falling recall, and counts them. */
size_t annb_frontier_find(annb_frontier_point *points, size_t count);

/* The fastest point of a frontier that reaches the floor, or NULL. */
const annb_frontier_point *annb_frontier_at_floor(const annb_frontier_point *frontier, size_t count,
                                                  double floor);

#endif
