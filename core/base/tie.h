/* When two distances count as equal. */
#ifndef ANNB_BASE_TIE_H
#define ANNB_BASE_TIE_H

#include <math.h>

/* Distances within this much of `distance` tie with it. */
static inline double annb_tie_slack(double distance) {
    return fmax(1e-5 * fabs(distance), 1e-12);
}

#endif
