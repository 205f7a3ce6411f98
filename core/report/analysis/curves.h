/* Groups search records into curves, and finds their frontiers. */
#ifndef ANNB_REPORT_ANALYSIS_CURVES_H
#define ANNB_REPORT_ANALYSIS_CURVES_H

#include "metrics/interpolation.h"
#include "report/analysis/axes.h"

static const double annb_recall_floors[] = {0.90, 0.95, 0.99};

typedef struct {
    const ann_value *first; /* One of its records */
    GArray *points;         /* Of annb_frontier_point, owned by records; the frontier comes first */
    size_t frontier_count;
} annb_curve;

/* `records` holds pointers to fields. Gives annb_curve pointers, in order of first appearance.
 * A point's `recall` is its x and its `speed` its y, each negated if less is better. */
GPtrArray *annb_curves_find(const GPtrArray *records, annb_axes axes);

static inline annb_frontier annb_curve_frontier(const annb_curve *curve) {
    return (annb_frontier){(const annb_frontier_point *)curve->points->data, curve->frontier_count};
}

/* The record of the fastest point that reaches a recall, or NULL. */
const ann_value *annb_curve_at_floor(const annb_curve *curve, double floor);

/* The set of records that lie on the curves' frontiers. */
GHashTable *annb_curves_frontiers(const GPtrArray *curves);

#endif
