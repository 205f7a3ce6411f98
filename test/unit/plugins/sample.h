/* Seeded vectors of every element type, for the tests of any plugin. */
#ifndef TEST_SAMPLE_H
#define TEST_SAMPLE_H

#include <ann/sdk.h>

/* `state` starts as any seed. */
uint64_t sample_next(uint64_t *state);
double sample_uniform(uint64_t *state); /* In [0, 1) */
double sample_normal(uint64_t *state);

/* Zeroed memory, to be freed by the caller. Fails the test if there is none. */
void *sample_allocate(size_t count, size_t bytes);

/* Zero vectors of any element but ANN_SETS. */
ann_vectors sample_zeros(uint32_t element, uint64_t count, uint32_t dimension);

/* Rounds the value and clamps it to the element's range. A bit is set by a positive value. */
void sample_put(ann_vectors *vectors, uint64_t row, uint32_t position, double value);
double sample_get(const ann_vectors *vectors, uint64_t row, uint32_t position);

/* Normal noise around centres that depend on the dimension alone, so that rows and queries of
 * different seeds belong together. Bytes are spread over their range. Not for ANN_SETS. */
ann_vectors sample_clusters(uint32_t element, uint64_t count, uint32_t dimension, uint64_t seed);

/* Sets, some empty, drawn from `pool` items that are spread from 0 to dimension - 1. */
ann_vectors sample_sets(uint64_t count, uint32_t dimension, uint32_t pool, uint64_t seed);

void sample_free(ann_vectors *vectors);

/* Distinct ids below 2^31, in no order, for the rows numbered from `first`. The caller frees them.
 */
ann_id *sample_ids(uint64_t first, uint64_t count);

#endif
