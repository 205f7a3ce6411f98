/* The operating point: the cheapest query setting that reaches a recall. */
#ifndef ANNB_RUNNER_DIAL_H
#define ANNB_RUNNER_DIAL_H

#include "runner/session.h"

/* Gives a map: the `setting`, its `recall` and `qps` in one pass, and whether it `reached` the
 * target. If none does, it is the one with the best recall. */
bool annb_dial_find(annb_session *session, annb_corpus corpus, double target, ann_value *found,
                    GError **error);

/* Sets the query arguments that a point names, or else its operating point, which is found once
 * for each filter. */
bool annb_dial_apply(annb_session *session, const ann_value *point, annb_record *record,
                     GError **error);

#endif
