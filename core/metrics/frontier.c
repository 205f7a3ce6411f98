/* Sorts and sweeps. */
#include "metrics/frontier.h"

#include <stdlib.h>

static int best_first(const void *first, const void *second) {
    const annb_frontier_point *a = first;
    const annb_frontier_point *b = second;
    if (a->recall != b->recall) {
        return a->recall < b->recall ? 1 : -1;
    }
    return (a->speed < b->speed) - (a->speed > b->speed);
}

size_t annb_frontier_find(annb_frontier_point *points, size_t count) {
    if (count == 0) {
        return 0;
    }
    qsort(points, count, sizeof *points, best_first);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (points[i].speed > points[kept - 1].speed) {
            annb_frontier_point beaten = points[kept];
            points[kept++] = points[i];
            points[i] = beaten;
        }
    }
    return kept;
}

const annb_frontier_point *annb_frontier_at_floor(const annb_frontier_point *frontier, size_t count,
                                                  double floor) {
    const annb_frontier_point *fastest = NULL;
    for (size_t i = 0; i < count && annb_frontier_reaches(frontier[i].recall, floor); i++) {
        fastest = &frontier[i];
    }
    return fastest;
}
