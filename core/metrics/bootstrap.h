/* How sure a curve's speed at a recall is, given its queries and its passes. Seeded. */
#ifndef ANNB_METRICS_BOOTSTRAP_H
#define ANNB_METRICS_BOOTSTRAP_H

#include <stddef.h>
#include <stdint.h>

/* Queries are drawn in groups, so that the cost does not grow with their number. */
enum { ANNB_BOOTSTRAP_ROUNDS = 1000, ANNB_BOOTSTRAP_GROUPS = 128 };

typedef struct {
    double values[ANNB_BOOTSTRAP_ROUNDS];
} annb_bootstrap_rounds;

typedef struct {
    annb_bootstrap_rounds recall, speed;
} annb_bootstrap_point;

typedef struct {
    double low, high;
} annb_interval;

/* The mean of `recalls` under each round's draw of queries. All who have as many queries get the
 * same draws, so that curves are compared on the same queries. `count` is above 0. */
void annb_bootstrap_recall(const float *recalls, size_t count, annb_bootstrap_rounds *rounds);

/* One of the passes' speeds for each round. The best of a new draw would hardly ever vary, and so
 * would find winners among equals. */
void annb_bootstrap_speed(const double *speeds, size_t count, uint64_t seed,
                          annb_bootstrap_rounds *rounds);

/* The speed of each round's own frontier at the floor; NaN where that falls short of it. */
void annb_bootstrap_curve(const annb_bootstrap_point *points, size_t count, double floor,
                          annb_bootstrap_rounds *rounds);

/* The share of rounds that are NaN. */
double annb_bootstrap_missing(const annb_bootstrap_rounds *rounds);

/* The middle 95% of the rounds that are not NaN, each divided by the same round of `divisor` if
 * that is given. NaN if none is left. */
annb_interval annb_bootstrap_interval(const annb_bootstrap_rounds *rounds,
                                      const annb_bootstrap_rounds *divisor);

#endif
