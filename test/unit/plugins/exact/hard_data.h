/* Data that is made to break a screen: ties, tiny gaps, offsets, outliers and extreme magnitudes.
 */
#ifndef TEST_EXACT_HARD_DATA_H
#define TEST_EXACT_HARD_DATA_H

#include <ann/sdk.h>
#include <stdbool.h>

enum { HARD_PATTERNS = 14 };

/* Rows and queries of the same pattern and seed belong together. For numeric elements only. */
ann_vectors hard_vectors(int pattern, uint32_t element, uint64_t count, uint32_t dimension,
                         uint64_t seed, bool are_queries);

#endif
