/* A confidence sequence, Wilson's interval and a prediction bound. */
#include "metrics/confidence.h"

#include <math.h>

static const double ERROR_RATE = 0.05;
static const double ONE_SIDED_95 = 1.645;
/* Any value keeps the error rate. This one makes the interval narrowest at five to ten values. */
static const double PRIOR_VARIANCE = 9;

annb_moments annb_confidence_moments(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
    }
    double mean = sum / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
    }
    return (annb_moments){mean, count < 2 ? NAN : sqrt(squares / (double)(count - 1))};
}

/* With a normal prior on the effect size, the Bayes factor of the t-test is
 *   ((1 + u) / (1 + u / spread))^(n / 2) / sqrt(spread),  where u = t^2 / (n - 1).
 * At the true mean it is a martingale, so by Ville's inequality it ever reaches 1 / ERROR_RATE
 * with at most that chance. This solves for the t at which it does. */
double annb_confidence_radius(double deviation, size_t count) {
    double n = (double)count;
    double spread = 1 + n * PRIOR_VARIANCE;
    double needed = pow(sqrt(spread) / ERROR_RATE, 2 / n);
    if (needed >= spread) {
        return INFINITY;
    }
    double u = (needed - 1) / (1 - needed / spread);
    return deviation * sqrt(u * (n - 1) / n);
}

annb_interval annb_confidence_recall(double recall, double standard_error, size_t queries) {
    /* As many coin tosses as would have this standard error. */
    double tosses = recall * (1 - recall) / (standard_error * standard_error);
    tosses = standard_error > 1e-7 && tosses > 0 ? tosses : (double)queries;
    double pull = ANNB_NORMAL_95 * ANNB_NORMAL_95 / tosses;
    double centre = (recall + pull / 2) / (1 + pull);
    double radius = sqrt(pull * (recall * (1 - recall) + pull / 4)) / (1 + pull);
    return (annb_interval){fmin(fmax(centre - radius, 0), recall),
                           fmax(fmin(centre + radius, 1), recall)};
}

double annb_confidence_margin(size_t tried, size_t unseen) {
    return ONE_SIDED_95 * sqrt(1 / (double)tried + 1 / (double)unseen);
}
