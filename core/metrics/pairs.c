/* Medians of the level and of the ratio. */
#include "metrics/pairs.h"

#include <glib.h>
#include <math.h>

#include "metrics/percentile.h"

/* Of the logarithm of the second side, plus or minus that of the first. */
static double median(const annb_pair *repeats, size_t count, int sign) {
    g_autofree double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = log(repeats[i].side[1]) + sign * log(repeats[i].side[0]);
    }
    annb_percentile_sort(values, count);
    return annb_percentile_of_sorted(values, count, 0.5);
}

annb_pair annb_pairs_typical(const annb_pair *repeats, size_t count) {
    double sum = median(repeats, count, 1);
    double difference = median(repeats, count, -1);
    return (annb_pair){{exp((sum - difference) / 2), exp((sum + difference) / 2)}};
}
