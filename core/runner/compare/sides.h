/* Which build OLD is, and which NEW. */
#ifndef ANNB_RUNNER_COMPARE_SIDES_H
#define ANNB_RUNNER_COMPARE_SIDES_H

#include "runner/compare/match.h"
#include "runner/compare/round.h"

/* Sets the match's builds, which the caller frees, and its dials, and begins its comparison. */
bool annb_sides_choose(annb_match *match, const annb_match_terms *terms, GError **error);

#endif
