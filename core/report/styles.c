/* Deals out colours and markers in the order of the algorithms' names. */
#include "report/styles.h"

#include "report/groups.h"

/* After Okabe and Ito's palette for colour blindness, with its yellow darkened for white paper.
 * Eight colours and seven markers give 56 algorithms a pair of their own. */
static const struct {
    const char *light, *dark;
} colours[] = {
    {"#0072b2", "#4da3e8"}, {"#d55e00", "#f47d3a"}, {"#009e73", "#2fc79b"}, {"#cc79a7", "#e394c2"},
    {"#e69f00", "#f0c245"}, {"#56b4e9", "#a5e0fa"}, {"#332288", "#a596ff"}, {"#5f6368", "#c3c7cd"},
};

static char *algorithm_of(const ann_value *record) {
    return g_strdup(ann_text(record, "algorithm"));
}

ann_value annb_styles_make(const GPtrArray *records) {
    ann_value styles = annb_value_map();
    g_autoptr(GPtrArray) algorithms = annb_groups_split(records, algorithm_of);
    for (guint i = 0; i < algorithms->len; i++) {
        g_autoptr(GPtrArray) series = annb_groups_series(algorithms->pdata[i]);
        for (guint j = 0; j < series->len; j++) {
            const char *name = ann_text(annb_groups_first(series->pdata[j]), "series");
            ann_value *style = annb_value_put(&styles, name, annb_value_map());
            annb_put_text(style, "algorithm",
                          ann_text(annb_groups_first(series->pdata[j]), "algorithm"));
            annb_put_text(style, "light", colours[i % ANN_COUNT(colours)].light);
            annb_put_text(style, "dark", colours[i % ANN_COUNT(colours)].dark);
            annb_put_integer(style, "marker", i % ANNB_MARKERS);
            annb_put_integer(style, "dash", j % ANNB_DASHES);
        }
    }
    return styles;
}
