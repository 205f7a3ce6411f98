/* The truth that comes in a dataset's file. Nothing that is wrong with it is an error. */
#ifndef ANNB_DATASET_TRUTH_SHIPPED_H
#define ANNB_DATASET_TRUTH_SHIPPED_H

#include "dataset/truth/truth.h"

/* What a reference distance is multiplied by in the file: the dimension where Hamming distances
 * are counts, else 1. */
double annb_shipped_unit(const annb_dataset *dataset);

/* The file's neighbours, at most `depth` deep and in its own order, with reference distances. It
 * is NULL if the file has none, and if a `fault` is found that needs no search to be seen. */
annb_truth *annb_shipped_read(const annb_dataset *dataset, uint32_t depth, uint64_t memory_limit,
                              char **fault);

/* How one query's neighbours differ from the exact ones by more than a tie, or NULL. */
char *annb_shipped_compare(const annb_truth *shipped, const annb_truth *exact, uint64_t query);

#endif
