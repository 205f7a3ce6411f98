/* Which records a newer measurement has replaced. */
#ifndef ANNB_RESULTS_SUCCESSION_H
#define ANNB_RESULTS_SUCCESSION_H

#include <glib.h>

/* Sets `superseded` in `records`, which holds pointers to fields. Within one series under the same
 * conditions, a record gives way to a newer build of its plugin, to a newer curve of its workload
 * and filter that has a result, and to a newer outcome of its point. A curve is as new as the last
 * run that measured or reused it: `reused` maps curves to times. One without a manifest takes no
 * part. */
void annb_succession_mark(const GPtrArray *records, GHashTable *reused);

#endif
