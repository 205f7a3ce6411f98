/* A table for each workload, then the validity findings, then QPS at the recall floors. */
#include "report/table.h"

#include <inttypes.h>
#include <math.h>

#include "base/console.h"
#include "base/json.h"
#include "report/curves.h"
#include "report/layout.h"
#include "results/record.h"

typedef enum { WORDS, RECALL, NUMBER, SIZE } cell_kind;

typedef struct {
    const char *heading, *field;
    cell_kind kind;
    const char *workloads; /* Those that show it; NULL for all */
} column;

static const column columns[] = {
    {"algorithm", "series", WORDS, NULL},
    {"build", "args", WORDS, NULL},
    {"query", "query_args", WORDS, NULL},
    {"column", "filter_column", WORDS, NULL},
    {"selectivity", "selectivity", NUMBER, NULL},
    {"stage", "stage", WORDS, NULL},
    {"churn", "churn", NUMBER, NULL},
    {"clients", "clients", NUMBER, NULL},
    {"rate", "rate", NUMBER, NULL},
    {"recall", "recall", RECALL, NULL},
    {"QPS", "qps", NUMBER, NULL},
    {"efficiency", "efficiency", NUMBER, NULL},
    {"p50 ms", "p50_ms", NUMBER, "search concurrency filtered rate"},
    {"p99 ms", "p99_ms", NUMBER, NULL},
    {"p99.9 ms", "p999_ms", NUMBER, "rate"},
    {"CPU ms", "cpu_ms_per_query", NUMBER, "concurrency"},
    {"short", "short_results", NUMBER, "filtered"},
    {"deletes/s", "deletes_per_s", NUMBER, NULL},
    {"inserts/s", "inserts_per_s", NUMBER, NULL},
    {"reader p99", "reader_p99_ms", NUMBER, NULL},
    {"reader recall", "reader_recall", RECALL, NULL},
    {"rebuild s", "rebuild_s", NUMBER, NULL},
    {"build s", "build_s", NUMBER, "search"},
    {"size", "index_bytes", SIZE, "search churn"},
};

/* Three digits, or the whole number with its thousands set apart. */
static char *format_number(double number) {
    if (fabs(number) < 99.95) {
        int decimals =
            number == floor(number) ? 0 : CLAMP(2 - (int)floor(log10(fabs(number))), 0, 6);
        return g_strdup_printf("%.*f", decimals, number);
    }
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.0f", number);
    for (gssize at = (gssize)text->len - 3; at > (number < 0); at -= 3) {
        g_string_insert_c(text, at, ',');
    }
    return g_string_free(text, FALSE);
}

static char *format_cell(const ann_value *value, cell_kind kind) {
    double number = annb_value_number(value);
    if (!value || value->type == ANN_NULL) {
        return g_strdup("");
    }
    if (kind == WORDS || isnan(number)) {
        return annb_json_label(value);
    }
    if (kind == RECALL) {
        /* Rounded down, so that no point seems to reach a floor that it misses. */
        return g_strdup_printf("%.4f", floor(number * 1e4 + 1e-5) / 1e4);
    }
    return kind == SIZE ? g_format_size((guint64)number) : format_number(number);
}

static char *format_notes(const ann_value *record) {
    if (annb_record_has_status(record, ANNB_STATUS_OK)) {
        return annb_json_label(ann_find(record, "flags"));
    }
    const char *cause = ann_text(record, "error");
    g_autofree char *line = g_strndup(cause ? cause : "", cause ? strcspn(cause, "\n") : 0);
    return g_strdup_printf("%s: %.100s", ann_text(record, "status"), line);
}

static bool shows(const column *candidate, const char *workload) {
    return !candidate->workloads || strstr(candidate->workloads, workload);
}

static void print_workload(const GPtrArray *records, const char *workload, GHashTable *frontier,
                           FILE *output) {
    g_auto(annb_layout) layout = annb_layout_new();
    annb_layout_add_column(&layout, "", true);
    for (size_t i = 0; i < ANN_COUNT(columns); i++) {
        annb_layout_add_column(&layout, columns[i].heading, columns[i].kind == WORDS);
    }
    annb_layout_add_column(&layout, "notes", true);
    for (guint row = 0; row < records->len; row++) {
        const ann_value *record = records->pdata[row];
        if (!annb_value_is_text(ann_find(record, "workload"), workload)) {
            continue;
        }
        annb_layout_add_cell(&layout, g_strdup(g_hash_table_contains(frontier, record) ? "*" : ""));
        for (size_t i = 0; i < ANN_COUNT(columns); i++) {
            const ann_value *value =
                shows(&columns[i], workload) ? ann_find(record, columns[i].field) : NULL;
            annb_layout_add_cell(&layout, format_cell(value, columns[i].kind));
        }
        annb_layout_add_cell(&layout, format_notes(record));
    }
    fprintf(output, "\n%s%s\n", workload,
            strcmp(workload, "search") == 0 ? " (* is on its algorithm's Pareto frontier)" : "");
    annb_layout_print(&layout, output);
}

static void print_findings(const GPtrArray *records, FILE *output) {
    annb_auto_value findings = annb_value_map();
    for (guint i = 0; i < records->len; i++) {
        ANNB_EACH(evidence, ann_find(records->pdata[i], "evidence")) {
            ann_value *finding = (ann_value *)ann_find(&findings, evidence->key);
            if (!finding) {
                finding = annb_value_put(&findings, evidence->key, annb_value_map());
                annb_put_copy(finding, "series", ann_find(records->pdata[i], "series"));
                annb_put_copy(finding, "evidence", evidence);
            }
            annb_put_integer(finding, "points", ann_integer(finding, "points") + 1);
        }
    }
    g_auto(annb_layout) layout = annb_layout_new();
    annb_layout_add_column(&layout, "flag", true);
    annb_layout_add_column(&layout, "points", false);
    annb_layout_add_column(&layout, "first of them", true);
    ANNB_EACH(finding, &findings) {
        annb_layout_add_cell(&layout, g_strdup(finding->key));
        annb_layout_add_cell(&layout, format_number(ann_real(finding, "points")));
        annb_layout_add_cell(&layout, g_strdup_printf("%s: %.200s", ann_text(finding, "series"),
                                                      ann_text(finding, "evidence")));
    }
    if (findings.count > 0) {
        fputs("\nvalidity\n", output);
        annb_layout_print(&layout, output);
    }
}

static void print_floors(const GPtrArray *curves, FILE *output) {
    g_auto(annb_layout) layout = annb_layout_new();
    annb_layout_add_column(&layout, "QPS at recall", true);
    for (size_t i = 0; i < ANN_COUNT(annb_recall_floors); i++) {
        g_autofree char *heading = g_strdup_printf("%.2f", annb_recall_floors[i]);
        annb_layout_add_column(&layout, heading, false);
    }
    for (guint row = 0; row < curves->len; row++) {
        const annb_curve *curve = curves->pdata[row];
        annb_layout_add_cell(&layout, g_strdup(ann_text(curve->first, "series")));
        for (size_t i = 0; i < ANN_COUNT(annb_recall_floors); i++) {
            const ann_value *record = annb_curve_at_floor(curve, annb_recall_floors[i]);
            annb_layout_add_cell(&layout, record ? format_number(ann_real(record, "qps"))
                                                 : g_strdup("not reached"));
        }
    }
    if (curves->len > 0) {
        fputc('\n', output);
        annb_layout_print(&layout, output);
    }
}

static void print_heading(const ann_value *record, FILE *output) {
    g_autofree char *rows = format_number(ann_real(record, "rows"));
    g_autofree char *queries = format_number(ann_real(record, "queries"));
    g_autofree char *name = annb_console_printable(ann_text(record, "dataset"));
    fprintf(output, "%s: %s rows, %s queries%s, %s, k = %" PRId64 "\n", name, rows, queries,
            ann_integer(record, "batch") ? " in a batch" : "", ann_text(record, "metric"),
            ann_integer(record, "k"));
}

void annb_table_print(const GPtrArray *records, FILE *output) {
    if (records->len == 0) {
        return;
    }
    g_autoptr(GPtrArray) curves = annb_curves_find(records);
    g_autoptr(GHashTable) frontier = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < curves->len; i++) {
        const annb_curve *curve = curves->pdata[i];
        for (size_t j = 0; j < curve->frontier_count; j++) {
            g_hash_table_add(frontier,
                             (void *)g_array_index(curve->points, annb_frontier_point, j).owner);
        }
    }
    print_heading(records->pdata[0], output);
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < records->len; i++) {
        const char *workload = ann_text(records->pdata[i], "workload");
        if (g_hash_table_add(printed, (char *)workload)) {
            print_workload(records, workload, frontier, output);
        }
    }
    print_findings(records, output);
    print_floors(curves, output);
}
