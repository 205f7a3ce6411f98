/* The operating point: the cheapest query setting that reaches a recall. */
#ifndef ANNB_RUNNER_DIAL_H
#define ANNB_RUNNER_DIAL_H

#include "runner/session.h"

/* Sets the query arguments that a point names, or else its operating point, which is found once
 * for each filter. */
__attribute__((nonnull(1))) bool annb_dial_apply(annb_session *session, const ann_value *point,
                                                 annb_record *record, GError **error);

#endif
