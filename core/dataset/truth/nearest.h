/* Exact nearest rows, found by the searcher block by block and checked against a plain scan. */
#ifndef ANNB_DATASET_TRUTH_NEAREST_H
#define ANNB_DATASET_TRUTH_NEAREST_H

#include "dataset/truth/truth.h"

typedef struct {
    const annb_dataset *dataset;
    const annb_row_filter *filter; /* May be NULL */
    const annb_searcher *searcher;
} annb_nearest_task;

/* Fills in the truth of the `count` queries listed, or of the first so many if that is NULL. At
 * least `truth->depth` rows must be eligible. */
bool annb_nearest_search(const annb_nearest_task *task, const int64_t *queries, uint64_t count,
                         annb_truth *truth, GError **error);

/* Sets the distances for positions that came from elsewhere, and all lie among the rows. */
void annb_nearest_measure(const annb_dataset *dataset, uint64_t memory_limit, annb_truth *truth);

/* Orders one query's truth by distance and then by position. */
void annb_nearest_sort(annb_truth *truth, uint64_t query);

#endif
