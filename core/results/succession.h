/* Which records a newer measurement has replaced. */
#ifndef ANNB_RESULTS_SUCCESSION_H
#define ANNB_RESULTS_SUCCESSION_H

#include <glib.h>

/* Sets `superseded` in `records`, which holds pointers to fields. Within one series under the same
 * conditions, a record gives way to a newer build of its plugin, to a newer curve of its workload,
 * and to a newer outcome of its point. One without a manifest takes no part. */
void annb_succession_mark(const GPtrArray *records);

#endif
