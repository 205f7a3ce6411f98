/* NEW's figure over OLD's: how sure that is, what it shows, and when to stop measuring. */
#ifndef ANNB_METRICS_RATIO_H
#define ANNB_METRICS_RATIO_H

#include <stdbool.h>

#include "metrics/pairs.h"

/* With its 95% interval. What is unknown is NaN. */
typedef struct {
    double value, low, high;
} annb_ratio;

/* Fewer rounds than this settle nothing. */
enum { ANNB_LEAST_ROUNDS = 5 };

/* From independent rounds, however their number was chosen. `shared_error` is the standard error,
 * in the logarithm, of what all rounds have in common and so cannot average out. */
annb_ratio annb_ratio_of_rounds(const annb_pair *rounds, size_t count, double shared_error);
/* The same for times or speeds, whose interval is 1% wider each way. */
annb_ratio annb_ratio_of_times(const annb_pair *rounds, size_t count, double shared_error);

/* For a speed: "faster", "slower" or "not distinguishable". */
const char *annb_ratio_verdict(annb_ratio speed);

/* Whether more rounds would change neither the verdict nor the side of `threshold`, or 0 for none.
 */
bool annb_ratio_is_settled(annb_ratio speed, size_t rounds, double threshold);

#endif
