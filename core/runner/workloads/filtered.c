/* One client asks every query among the rows that pass a predicate. */
#include "runner/workload.h"

static ann_value list_variants(const annb_bench *bench, const annb_build *build) {
    const GArray *filters = bench->filters->filters;
    ann_value variants = annb_value_list();
    for (guint i = 0; i < filters->len; i++) {
        annb_filters_put(bench->filters, &g_array_index(filters, annb_filter, i),
                         annb_value_append(&variants, annb_value_map()));
    }
    return variants;
}

static const char *needs(const ann_value *variant) {
    return "filter";
}

const annb_workload annb_workload_filtered = {
    .name = "filtered",
    .list_variants = list_variants,
    .needs = needs,
    .measure = annb_workload_measure_passes,
};
