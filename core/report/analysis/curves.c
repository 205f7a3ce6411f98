/* A curve is the search records whose `curve` field is equal. */
#include "report/analysis/curves.h"

#include <math.h>

#include "results/record.h"

static void free_curve(void *freed) {
    g_array_unref(((annb_curve *)freed)->points);
    g_free(freed);
}

static double merit(const annb_axis *axis, const ann_value *record) {
    return annb_axes_value(axis, record) * (axis->more_is_better ? 1 : -1);
}

static void add_point(annb_curve *curve, const ann_value *record, annb_axes axes) {
    annb_frontier_point point = {merit(axes.x, record), merit(axes.y, record), record};
    if (annb_record_is_ranked(record) && isfinite(point.recall) && isfinite(point.speed)) {
        g_array_append_val(curve->points, point);
    }
}

GPtrArray *annb_curves_find(const GPtrArray *records, annb_axes axes) {
    GPtrArray *curves = g_ptr_array_new_with_free_func(free_curve);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < records->len; i++) {
        const ann_value *record = records->pdata[i];
        if (!annb_value_is_text(ann_find(record, "workload"), "search")) {
            continue;
        }
        annb_curve *curve = g_hash_table_lookup(known, ann_text(record, "curve"));
        if (!curve) {
            curve = g_new(annb_curve, 1);
            *curve =
                (annb_curve){record, g_array_new(FALSE, FALSE, sizeof(annb_frontier_point)), 0};
            g_hash_table_insert(known, (char *)ann_text(record, "curve"), curve);
            g_ptr_array_add(curves, curve);
        }
        add_point(curve, record, axes);
    }
    for (guint i = 0; i < curves->len; i++) {
        annb_curve *curve = curves->pdata[i];
        curve->frontier_count =
            annb_frontier_find((annb_frontier_point *)curve->points->data, curve->points->len);
    }
    return curves;
}

const ann_value *annb_curve_at_floor(const annb_curve *curve, double floor) {
    annb_frontier frontier = annb_curve_frontier(curve);
    const annb_frontier_point *point =
        annb_frontier_at_floor(frontier.points, frontier.count, floor);
    return point ? point->owner : NULL;
}

GHashTable *annb_curves_frontiers(const GPtrArray *curves) {
    GHashTable *records = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < curves->len; i++) {
        annb_frontier frontier = annb_curve_frontier(curves->pdata[i]);
        for (size_t j = 0; j < frontier.count; j++) {
            g_hash_table_add(records, (void *)frontier.points[j].owner);
        }
    }
    return records;
}
