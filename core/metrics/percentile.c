/* Ranks. */
#include "metrics/percentile.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

void annb_percentile_sort(double *values, size_t count) {
    qsort(values, count, sizeof *values, annb_order_double);
}

double annb_percentile_of_sorted(const double *sorted, size_t count, double share) {
    if (count == 0) {
        return NAN;
    }
    double rank = share * (double)(count - 1);
    size_t below = (size_t)rank;
    size_t above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

double annb_percentile_of_histogram(const annb_histogram *histogram, uint64_t unfinished,
                                    double share) {
    uint64_t total = unfinished;
    for (size_t i = 0; i < ANNB_HISTOGRAM_BUCKETS; i++) {
        total += histogram->counts[i];
    }
    double rank = fmax(1, ceil(share * (double)total));
    uint64_t seen = 0;
    for (size_t i = 0; i < ANNB_HISTOGRAM_BUCKETS; i++) {
        seen += histogram->counts[i];
        if ((double)seen >= rank) {
            return (double)annb_histogram_ceiling(i);
        }
    }
    return NAN;
}
