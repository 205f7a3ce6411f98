/* 95% intervals in closed form. */
#ifndef ANNB_METRICS_CONFIDENCE_H
#define ANNB_METRICS_CONFIDENCE_H

#include "metrics/bootstrap.h"

#define ANNB_NORMAL_95 1.96

typedef struct {
    double mean, deviation;
} annb_moments;

/* The deviation is that of a sample, so NaN for fewer than two values. */
annb_moments annb_confidence_moments(const double *values, size_t count);

/* Half the width of an interval for the mean of independent normal values. It holds at all counts
 * at once, so one may look after every value and stop at will. Infinite for fewer than three. */
double annb_confidence_radius(double deviation, size_t count);

/* For a mean recall. It stays within 0 and 1, and has a width even if all queries scored alike. */
annb_interval annb_confidence_recall(double recall, double standard_error, size_t queries);

/* How far the mean of `tried` queries must lie above a target, in standard deviations of one query,
 * for the mean of `unseen` others to reach it 19 times in 20. */
double annb_confidence_margin(size_t tried, size_t unseen);

#endif
