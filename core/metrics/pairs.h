/* Two sides that were timed in turns, on a machine whose speed changes. */
#ifndef ANNB_METRICS_PAIRS_H
#define ANNB_METRICS_PAIRS_H

#include <stddef.h>

typedef struct {
    double side[2];
} annb_pair;

/* What repeats of the same work typically gave. The sides stand in the median of their ratios,
 * which neither a slow spell that hits both nor a rare stall of one can move. All are above 0. */
annb_pair annb_pairs_typical(const annb_pair *repeats, size_t count);

#endif
