/* Scores ann-benchmarks' stored answers against the truth in their dataset's file. */
#include <inttypes.h>
#include <math.h>

#include "base/console.h"
#include "base/order.h"
#include "dataset/catalogue/folder.h"
#include "dataset/distance.h"
#include "dataset/truth/shipped.h"
#include "metrics/percentile.h"
#include "metrics/recall.h"
#include "results/arrays.h"
#include "results/foreign.h"

static const uint64_t TRUTH_MEMORY = 1ULL << 30;

typedef struct {
    double hits, lenient[ANNB_LENIENT_RECALLS], found, truth;
} sums;

/* Ids that repeat or belong to no row become -1. Recall does not depend on the order. */
static void drop_illegal(int64_t *ids, size_t k, uint64_t rows) {
    qsort(ids, k, sizeof *ids, annb_order_int64);
    for (size_t i = 0; i < k; i++) {
        if ((uint64_t)ids[i] >= rows || (i + 1 < k && ids[i] == ids[i + 1])) {
            ids[i] = -1;
        }
    }
}

/* Our recall comes from the ids. ann-benchmarks' own come from the distances that it stored. */
static sums add_up(const annb_dataset *dataset, const annb_truth *truth, size_t k, int64_t *ids,
                   const float *stored) {
    g_autofree double *found = g_new(double, k);
    sums total = {0};
    for (uint64_t query = 0; query < truth->query_count; query++, ids += k, stored += k) {
        const double *nearest = truth->distances + query * truth->depth;
        float kth = (float)(nearest[k - 1] * dataset->distance_unit);
        drop_illegal(ids, k, dataset->row_count);
        annb_distance_to_rows(dataset->metric, &dataset->queries.vectors, query,
                              &dataset->rows.vectors, ids, k, found);
        total.hits += (double)annb_recall_hits(nearest, k, found, k);
        annb_recall_add_lenient(kth, k, stored, k, total.lenient);
        for (size_t i = 0; i < k; i++) {
            total.found += found[i];
            total.truth += nearest[i];
        }
    }
    return total;
}

static bool score(const annb_dataset *dataset, const annb_truth *truth, ann_value *fields,
                  GError **error) {
    const char *path = ann_text(fields, "file");
    uint64_t k = ann_integer(fields, "k");
    uint64_t queries = truth->query_count;
    if (k == 0 || k > truth->depth) {
        return annb_refuse(error, "%s: its dataset has no truth for k = %" PRIu64, path, k);
    }
    g_autofree int64_t *ids =
        annb_arrays_read(path, "neighbors", queries, k, H5T_NATIVE_INT64, error);
    g_autofree float *stored =
        ids ? annb_arrays_read(path, "distances", queries, k, H5T_NATIVE_FLOAT, error) : NULL;
    if (!stored) {
        return false;
    }
    sums total = add_up(dataset, truth, k, ids, stored);
    double places = (double)(queries * k);
    annb_record record = {.fields = *fields};
    annb_record_put_figure(&record, "recall", total.hits / places);
    for (size_t i = 0; i < ANNB_LENIENT_RECALLS; i++) {
        annb_record_put_figure(&record, annb_lenient_recalls[i].field,
                               total.lenient[i] / (double)queries);
    }
    /* Inner products give negative distances, whose ratio would favour the worse answer. */
    annb_record_put_figure(&record, "rel",
                           dataset->metric == ANN_IP ? NAN : total.found / total.truth);
    *fields = record.fields;
    return true;
}

static annb_truth *read_truth(const char *name, const char *datasets, annb_dataset **dataset,
                              GError **error) {
    const char *folder = annb_folder_choose(datasets);
    g_autofree char *path = strchr(name, '/') ? NULL : annb_folder_find(folder, name);
    if (!path) {
        (void)annb_refuse(error, "it is not in the folder '%s' (see --datasets)", folder);
        return NULL;
    }
    if (!(*dataset = annb_dataset_open(&(annb_dataset_request){.name = path}, NULL, error))) {
        return NULL;
    }
    g_autofree char *fault = NULL;
    annb_truth *truth = annb_shipped_read(*dataset, ANNB_MOST_K, TRUTH_MEMORY, &fault);
    if (!truth) {
        (void)annb_refuse(error, "%s: %s", path, fault ? fault : "it holds no truth");
    }
    for (uint64_t query = 0; truth && query < truth->query_count; query++) {
        annb_percentile_sort(truth->distances + query * truth->depth, truth->depth);
    }
    return truth;
}

static bool is_imported_from(const ann_value *fields, const char *name) {
    return ann_integer(fields, "imported") && annb_value_is_text(ann_find(fields, "dataset"), name);
}

static void score_dataset(const GPtrArray *records, const char *name, const char *datasets) {
    g_autoptr(GError) problem = NULL;
    g_autoptr(annb_dataset) dataset = NULL;
    g_autoptr(annb_truth) truth = read_truth(name, datasets, &dataset, &problem);
    if (!truth) {
        annb_console_say("imported results for %s have only the recalls cached in them: %s", name,
                         problem->message);
    }
    for (guint i = 0; truth && i < records->len; i++) {
        if (is_imported_from(records->pdata[i], name) &&
            !score(dataset, truth, records->pdata[i], &problem)) {
            annb_console_say("not scored: %s", problem->message);
            g_clear_error(&problem);
        }
    }
}

void annb_foreign_score(const GPtrArray *records, const char *datasets) {
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < records->len; i++) {
        const char *name = ann_text(records->pdata[i], "dataset");
        if (is_imported_from(records->pdata[i], name) && g_hash_table_add(done, (char *)name)) {
            score_dataset(records, name, datasets);
        }
    }
}
