/* How good one answer is, from distances alone. */
#ifndef ANNB_METRICS_RECALL_H
#define ANNB_METRICS_RECALL_H

#include <stddef.h>

/* `truth` has the k smallest distances, ascending. `found` has those of the answer, with infinity
 * for an id that is missing, repeated or not eligible. */

/* Rows closer than the k-th, and as many tied with it as those leave places for. */
size_t annb_recall_hits(const double *truth, size_t k, const double *found, size_t found_count);

/* ann-benchmarks' rule, in its float32: distances of at most kth * factor + margin. */
size_t annb_recall_within(float kth, float factor, float margin, const float *found,
                          size_t found_count);

#endif
