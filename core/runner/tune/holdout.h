/* Measures the leader on the queries that played no part in choosing it. */
#ifndef ANNB_RUNNER_TUNE_HOLDOUT_H
#define ANNB_RUNNER_TUNE_HOLDOUT_H

#include "runner/tune/trial.h"

/* The seconds to keep for that. */
double annb_holdout_reserve(const annb_court *court);

/* The leader's record becomes that of the held-out queries, unless the time runs out. If they do
 * not bear the recall out, it turns the dial up on them, and puts their first recall as
 * `first_recall` in `tuning`. */
bool annb_holdout_run(annb_court *court, double end, ann_value *tuning, GError **error);

/* Adds a phrase to the list if the leader's record leaves the promise unchecked, or in doubt. */
void annb_holdout_list_doubt(const annb_court *court, ann_value *shortfalls);

#endif
