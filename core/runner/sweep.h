/* Runs a plan's jobs, as many at a time as --parallelism allows. */
#ifndef ANNB_RUNNER_SWEEP_H
#define ANNB_RUNNER_SWEEP_H

#include "runner/plan.h"

/* Gets the truth and the vectors for every point that is still to be measured. */
bool annb_sweep_prepare(annb_bench *bench, const GPtrArray *jobs, GError **error);

/* A launcher's `run`, on this machine. */
bool annb_sweep_run(const annb_bench *bench, GPtrArray *jobs, annb_store *store,
                    ann_value *manifest, GError **error);

#endif
