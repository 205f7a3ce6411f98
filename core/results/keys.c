/* Joins fields into keys. */
#include "results/keys.h"

#include <inttypes.h>

#include "base/json.h"

static void append(GString *key, const ann_value *value) {
    if (annb_value_is(value, ANN_TEXT)) {
        g_string_append_printf(key, "%zu:%s", strlen(value->as.text), value->as.text);
    } else if (annb_value_is(value, ANN_INTEGER) || annb_value_is(value, ANN_BOOLEAN)) {
        g_string_append_printf(key, "%" PRId64, value->as.integer);
    } else if (value && value->type != ANN_NULL) {
        g_autofree char *json = annb_json_write(value, ANNB_JSON_CANONICAL);
        g_string_append(key, json);
    }
    g_string_append_c(key, ',');
}

char *annb_keys_of(const ann_value *fields, const char *const *names) {
    GString *key = g_string_new(NULL);
    for (; *names; names++) {
        append(key, ann_find(fields, *names));
    }
    return g_string_free(key, FALSE);
}

char *annb_keys_conditions(const ann_value *fields) {
    return ANNB_KEY(fields, "dataset", "dataset_hash", "metric", "rows", "queries", "k", "batch",
                    "threads", ann_integer(fields, "batch") ? "query_threads" : "threads",
                    "parallelism", "machine", "shared_node", "imported", "query_part");
}

/* Query arguments and a rate that were searched for are outcomes: their goals stand for them. */
static const char *asked(const ann_value *fields, const char *goal, const char *outcome) {
    return annb_value_is_number(ann_find(fields, goal)) ? goal : outcome;
}

char *annb_keys_line(const ann_value *fields) {
    return ANNB_KEY(fields, "curve", "workload", "args",
                    asked(fields, "target_recall", "query_args"), "query_threads", "filter_column",
                    "churn_steps", "p99_limit_ms");
}

char *annb_keys_point(const ann_value *fields) {
    g_autofree char *line = annb_keys_line(fields);
    g_autofree char *place = ANNB_KEY(fields, "clients", "selectivity", "churn", "stage",
                                      asked(fields, "p99_limit_ms", "rate"));
    return g_strconcat(line, place, NULL);
}
