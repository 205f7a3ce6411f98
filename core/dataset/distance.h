/* The reference distances, in float64. No plugin shares this code. */
#ifndef ANNB_DATASET_DISTANCE_H
#define ANNB_DATASET_DISTANCE_H

#include <ann/sdk.h>

/* Writes the distance from one query to each of the rows at `positions`; infinity where a position
 * is negative. Hamming distance is a fraction of the dimension. The result is the same on every
 * CPU. Any thread may call it. */
void annb_distance_to_rows(uint32_t metric, const ann_vectors *queries, uint64_t query,
                           const ann_vectors *rows, const int64_t *positions, size_t count,
                           double *distances);

#endif
