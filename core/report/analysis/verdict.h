/* One floor's ranking in words. */
#ifndef ANNB_REPORT_ANALYSIS_VERDICT_H
#define ANNB_REPORT_ANALYSIS_VERDICT_H

#include "base/value.h"

/* Puts `headline`, `verdict` and `rival`, and the first entry's standing, from the other entries'.
 */
void annb_verdict_put(ann_value *ranking);

#endif
