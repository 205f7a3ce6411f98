/* Finds the newest record of each group, and marks those that differ from it. */
#include "results/succession.h"

#include "results/archive.h"
#include "results/keys.h"

static char *series_key(const ann_value *fields) {
    g_autofree char *conditions = annb_keys_conditions(fields);
    g_autofree char *series = ANNB_KEY(fields, "series", "profile", "server", "build_mode");
    return g_strconcat(conditions, series, NULL);
}

/* A filtered run has another curve than a plain one, or one under other filters, and must not
 * take their records with it. */
static char *workload_key(const ann_value *fields) {
    g_autofree char *series = series_key(fields);
    g_autofree char *workload = ANNB_KEY(fields, "workload", "filter_column", "selectivity");
    return g_strconcat(series, workload, NULL);
}

static char *point_key(const ann_value *fields) {
    g_autofree char *point = annb_keys_point(fields);
    return g_strconcat(point, ann_text(fields, "curve"), NULL);
}

static const char *last_use(const ann_value *fields, GHashTable *reused) {
    const char *measured = ann_text(fields, "measured_at");
    const char *again = reused ? g_hash_table_lookup(reused, ann_text(fields, "curve")) : NULL;
    return g_strcmp0(again, measured) > 0 ? again : measured;
}

static int newest_first(const void *one, const void *other, void *reused) {
    return g_strcmp0(last_use(*(const ann_value *const *)other, reused),
                     last_use(*(const ann_value *const *)one, reused));
}

/* Within each group, only records whose `field` equals the newest one's stay current. */
static void keep_newest(const GPtrArray *sorted, char *(*group_of)(const ann_value *),
                        const char *field, bool failures_count) {
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < sorted->len; i++) {
        ann_value *fields = sorted->pdata[i];
        if (!annb_archive_is_current(fields)) {
            continue;
        }
        g_autofree char *group = group_of(fields);
        g_autofree char *own = ANNB_KEY(fields, field);
        const char *kept = g_hash_table_lookup(newest, group);
        if (!kept && (failures_count || annb_record_has_status(fields, ANNB_STATUS_OK))) {
            g_hash_table_insert(newest, g_steal_pointer(&group), g_steal_pointer(&own));
        } else if (kept && strcmp(kept, own) != 0) {
            annb_put_boolean(fields, "superseded", true);
        }
    }
}

void annb_succession_mark(const GPtrArray *records, GHashTable *reused) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)records, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, newest_first, reused);
    keep_newest(sorted, series_key, "plugin", true);
    keep_newest(sorted, workload_key, "curve", false);
    g_ptr_array_sort_with_data(sorted, newest_first, NULL);
    keep_newest(sorted, point_key, "file", true);
}
