/* Runs a plan's jobs, as many at a time as --parallelism allows. */
#ifndef ANNB_RUNNER_SWEEP_H
#define ANNB_RUNNER_SWEEP_H

#include "runner/plan.h"

/* Leaves each point's record in the plan. On an error, those that were finished are there. */
bool annb_sweep_run(annb_bench *bench, GPtrArray *jobs, annb_store *store, ann_value *manifest,
                    GError **error);

#endif
