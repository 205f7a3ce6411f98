/* Frontiers as continuous curves: log speed is linear in recall between points, and ends there. */
#ifndef ANNB_METRICS_INTERPOLATION_H
#define ANNB_METRICS_INTERPOLATION_H

#include "metrics/frontier.h"

/* As annb_frontier_find leaves it. Speeds are above 0. */
typedef struct {
    const annb_frontier_point *points;
    size_t count;
} annb_frontier;

/* The speed at this recall or better: NaN above the highest point, and the lowest point's own
 * speed below that one. */
double annb_interpolation_speed(annb_frontier frontier, double recall);

typedef struct {
    double recall;
    bool first_leads_above;
} annb_crossing;

/* Where the lead changes hands up to the highest recall that both reach, by rising recall. A lead
 * counts only if it grows past the ratio `margin`, so curves that run together do not cross at
 * every point. `crossings` has room for as many as both have points. Gives their number. */
size_t annb_interpolation_crossings(annb_frontier first, annb_frontier second, double margin,
                                    annb_crossing *crossings);

#endif
