/* An attribute that goes with where a vector lies, as a category or a language does. */
#ifndef ANNB_DATASET_COLUMN_H
#define ANNB_DATASET_COLUMN_H

#include "dataset/dataset.h"

/* Gives each row a value in [0, tags). Each value has as many rows, and rows of one cluster have
 * neighbouring values, so that `value < t` passes whole clusters and part of one more. */
bool annb_column_of_clusters(const annb_dataset *dataset, uint64_t tags,
                             const annb_searcher *searcher, int64_t *values, GError **error);

#endif
