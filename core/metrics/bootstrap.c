/* Draws queries and passes anew, and takes percentiles of what comes out. */
#include "metrics/bootstrap.h"

#include <glib.h>
#include <math.h>

#include "base/random.h"
#include "metrics/interpolation.h"
#include "metrics/percentile.h"

void annb_bootstrap_recall(const float *recalls, size_t count, annb_bootstrap_rounds *rounds) {
    size_t groups = MIN(count, ANNB_BOOTSTRAP_GROUPS);
    double sums[ANNB_BOOTSTRAP_GROUPS] = {0};
    double sizes[ANNB_BOOTSTRAP_GROUPS] = {0};
    for (size_t query = 0; query < count; query++) {
        sums[query % groups] += recalls[query];
        sizes[query % groups]++;
    }
    uint64_t random = 1;
    for (size_t round = 0; round < ANNB_BOOTSTRAP_ROUNDS; round++) {
        double sum = 0;
        double size = 0;
        for (size_t i = 0; i < groups; i++) {
            uint64_t drawn = annb_random_below(&random, groups);
            sum += sums[drawn];
            size += sizes[drawn];
        }
        /* Rounding away float32's error lets ten recalls of 0.9 reach the floor of 0.9. */
        rounds->values[round] = nearbyint(sum / size * 1e7) / 1e7;
    }
}

void annb_bootstrap_speed(const double *speeds, size_t count, uint64_t seed,
                          annb_bootstrap_rounds *rounds) {
    for (size_t round = 0; round < ANNB_BOOTSTRAP_ROUNDS; round++) {
        rounds->values[round] = speeds[annb_random_below(&seed, count)];
    }
}

void annb_bootstrap_curve(const annb_bootstrap_point *points, size_t count, double floor,
                          annb_bootstrap_rounds *rounds) {
    g_autofree annb_frontier_point *drawn = g_new(annb_frontier_point, count);
    for (size_t round = 0; round < ANNB_BOOTSTRAP_ROUNDS; round++) {
        for (size_t i = 0; i < count; i++) {
            drawn[i] = (annb_frontier_point){points[i].recall.values[round],
                                             points[i].speed.values[round], NULL};
        }
        annb_frontier frontier = {drawn, annb_frontier_find(drawn, count)};
        rounds->values[round] = annb_interpolation_speed(frontier, floor);
    }
}

double annb_bootstrap_missing(const annb_bootstrap_rounds *rounds) {
    double missing = 0;
    for (size_t round = 0; round < ANNB_BOOTSTRAP_ROUNDS; round++) {
        missing += isnan(rounds->values[round]) != 0;
    }
    return missing / ANNB_BOOTSTRAP_ROUNDS;
}

annb_interval annb_bootstrap_interval(const annb_bootstrap_rounds *rounds,
                                      const annb_bootstrap_rounds *divisor) {
    double known[ANNB_BOOTSTRAP_ROUNDS];
    size_t count = 0;
    for (size_t round = 0; round < ANNB_BOOTSTRAP_ROUNDS; round++) {
        known[count] = rounds->values[round] / (divisor ? divisor->values[round] : 1);
        count += !isnan(known[count]);
    }
    annb_percentile_sort(known, count);
    return (annb_interval){annb_percentile_of_sorted(known, count, 0.025),
                           annb_percentile_of_sorted(known, count, 0.975)};
}
