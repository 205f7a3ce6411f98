/* A curve is the search records whose `curve` field is equal. */
#include "report/curves.h"

#include "results/record.h"

static void free_curve(void *freed) {
    g_array_unref(((annb_curve *)freed)->points);
    g_free(freed);
}

GPtrArray *annb_curves_find(const GPtrArray *records) {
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
        if (annb_record_is_ranked(record)) {
            annb_frontier_point point = {ann_real(record, "recall"), ann_real(record, "qps"),
                                         record};
            g_array_append_val(curve->points, point);
        }
    }
    for (guint i = 0; i < curves->len; i++) {
        annb_curve *curve = curves->pdata[i];
        curve->frontier_count =
            annb_frontier_find((annb_frontier_point *)curve->points->data, curve->points->len);
    }
    return curves;
}

const ann_value *annb_curve_at_floor(const annb_curve *curve, double floor) {
    const annb_frontier_point *point = annb_frontier_at_floor(
        (const annb_frontier_point *)curve->points->data, curve->frontier_count, floor);
    return point ? point->owner : NULL;
}
