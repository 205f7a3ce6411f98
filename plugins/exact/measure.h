/* The reference distances, which alone decide an answer. Every instruction set gives the same bits.
 */
#ifndef EXACT_MEASURE_H
#define EXACT_MEASURE_H

#include "exact/store.h"

/* From the first vector of `query` to the rows in `count` slots. No distance is NaN: one that
 * overflows to that becomes infinite. */
typedef void (*measure_kernel)(const row_store *store, const ann_vectors *query,
                               const uint32_t *slots, size_t count, double *distances);

ISA_DECLARE(measure_kernel, measure_rows);

#endif
