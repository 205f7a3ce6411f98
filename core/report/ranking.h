/* Who is fastest at each recall floor, by how much, and where the order changes. */
#ifndef ANNB_REPORT_RANKING_H
#define ANNB_REPORT_RANKING_H

#include "base/error.h"
#include "base/value.h"

/* A list with a map for each league of a comparison that has searches: its `name`, `crossings`
 * (sentences), and `floors`. Each floor has its `floor`, a `headline`, a `verdict`, the `rival`
 * series that it names, and `entries`, fastest measured point first:
 *
 *   series, name   the second as short as the league allows
 *   standing   "fastest", "slower", "tie", "undecided", "alone" or "not reached"
 *   file, label, recall, qps   of that point; if not reached, `recall` alone: the best there is
 *   at_floor, low, high   QPS interpolated at the floor, and its 95% interval
 *   ratio, ratio_low, ratio_high   the first entry's `at_floor` over this one's
 *   caveat, flags
 *
 * What is not known is left out. */
ann_value annb_ranking_make(const GPtrArray *comparison);

#endif
