/* A sequential test on the logarithms of the rounds' ratios. */
#include "metrics/ratio.h"

#include <glib.h>
#include <math.h>

#include "metrics/confidence.h"

/* Two copies of one program can differ in speed by about this much in every round, since their
 * code stays where it lies in memory. */
static const double PLACEMENT = 1.01;
/* An interval within this of 1 leaves no difference that is worth more rounds. */
static const double RESOLUTION = 1.05;

annb_ratio annb_ratio_of_rounds(const annb_pair *rounds, size_t count, double shared_error) {
    g_autofree double *logarithms = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        logarithms[i] = log(rounds[i].side[1] / rounds[i].side[0]);
    }
    annb_moments moments = annb_confidence_moments(logarithms, count);
    double centre = isfinite(moments.mean) ? moments.mean : NAN;
    double radius =
        hypot(annb_confidence_radius(moments.deviation, count), ANNB_NORMAL_95 * shared_error);
    radius = isfinite(radius) ? radius : NAN;
    return (annb_ratio){exp(centre), exp(centre - radius), exp(centre + radius)};
}

annb_ratio annb_ratio_of_times(const annb_pair *rounds, size_t count, double shared_error) {
    annb_ratio ratio = annb_ratio_of_rounds(rounds, count, shared_error);
    return (annb_ratio){ratio.value, ratio.low / PLACEMENT, ratio.high * PLACEMENT};
}

static int direction(annb_ratio speed) {
    return (speed.low > 1) - (speed.high < 1);
}

const char *annb_ratio_verdict(annb_ratio speed) {
    static const char *const verdicts[] = {"slower", "not distinguishable", "faster"};
    return verdicts[1 + direction(speed)];
}

bool annb_ratio_is_settled(annb_ratio speed, size_t rounds, double threshold) {
    bool is_level = speed.low > 1 / RESOLUTION && speed.high < RESOLUTION;
    return rounds >= ANNB_LEAST_ROUNDS && (is_level || direction(speed) != 0) &&
           (speed.low >= threshold || speed.high < threshold);
}
