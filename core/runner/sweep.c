/* One supervising thread for each lane, taking jobs in order. */
#include "runner/sweep.h"

#include <stdatomic.h>

#include "base/console.h"
#include "runner/job.h"
#include "system/interrupt.h"

typedef struct {
    annb_run run;
    GPtrArray *jobs;
    atomic_uint next_job;
} sweep;

typedef struct {
    sweep *shared;
    uint32_t number;
    GThread *thread;
} lane;

/* Returns the error that ended it, or NULL. */
static void *supervise(void *context) {
    const lane *self = context;
    sweep *shared = self->shared;
    GError *error = NULL;
    for (guint i; (i = shared->next_job++) < shared->jobs->len;) {
        if (!annb_job_run(&shared->run, shared->jobs->pdata[i], self->number, &error)) {
            shared->next_job = shared->jobs->len;
            break;
        }
    }
    return error;
}

static bool prepare(annb_bench *bench, const GPtrArray *jobs, annb_progress *progress,
                    GError **error) {
    for (guint i = 0; i < jobs->len; i++) {
        const annb_job *job = jobs->pdata[i];
        progress->steps[ANNB_STEP_BUILD].total += job->pending > 0;
        progress->steps[ANNB_STEP_POINT].total += job->pending;
        for (guint j = 0; j < job->points->len; j++) {
            const annb_point *point = &g_array_index(job->points, annb_point, j);
            if (!point->was_stored && !point->unsupported &&
                !annb_bench_prepare(bench, job->build->element, &point->fields, error)) {
                return false;
            }
        }
    }
    return true;
}

bool annb_sweep_run(annb_bench *bench, GPtrArray *jobs, annb_store *store, ann_value *manifest,
                    GError **error) {
    guint count = bench->settings->parallelism;
    sweep shared = {.run = {bench, store, manifest, .progress.workers = count}, .jobs = jobs};
    if (!prepare(bench, jobs, &shared.run.progress, error)) {
        return false;
    }
    annb_interrupt_defer(true);
    g_autofree lane *lanes = g_new(lane, count);
    for (guint i = 0; i < count; i++) {
        lanes[i] = (lane){&shared, i, NULL};
        lanes[i].thread = g_thread_new("supervisor", supervise, &lanes[i]);
    }
    bool finished = true;
    for (guint i = 0; i < count; i++) {
        g_autoptr(GError) problem = g_thread_join(lanes[i].thread);
        if (problem && finished) {
            g_propagate_error(error, g_steal_pointer(&problem));
            finished = false;
        }
    }
    annb_interrupt_defer(false);
    annb_console_clear_status();
    return finished;
}
