/* Measures the points of one build, and turns whatever goes wrong in its worker into records. */
#ifndef ANNB_RUNNER_JOB_H
#define ANNB_RUNNER_JOB_H

#include "runner/plan.h"
#include "runner/progress.h"

/* What the jobs of one run share. */
typedef struct {
    const annb_bench *bench;
    annb_store *store;
    ann_value *manifest;
    pthread_mutex_t manifest_lock;
    annb_progress progress;
} annb_run;

/* Fails only for what must end the whole run, such as Ctrl-C or a full disk. */
bool annb_job_run(annb_run *run, annb_job *job, uint32_t lane, GError **error);

#endif
