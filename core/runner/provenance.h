/* The part of a manifest that tells what one run was asked to do, and with what. */
#ifndef ANNB_RUNNER_PROVENANCE_H
#define ANNB_RUNNER_PROVENANCE_H

#include "runner/plan.h"

ann_value annb_provenance_manifest(const annb_bench *bench, const annb_selection *selection,
                                   const GPtrArray *jobs);

#endif
