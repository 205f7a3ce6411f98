/* The records decide what was done. Slurm's state and the log only explain what was not. */
#include "runner/launchers/outcome.h"

#include "results/manifest.h"
#include "runner/job.h"

enum { TAIL_BYTES = 1500 };

static bool write_record(const annb_ledger *ledger, const annb_job *job, annb_point *point,
                         annb_status status, const char *cause, GError **error) {
    annb_auto_record record = annb_job_start_record(job, point, ledger->manifest);
    annb_job_put_outcome(&record, status, cause, NULL);
    annb_value_put(&record.fields, "measured_at", annb_manifest_timestamp());
    if (!annb_store_save(ledger->store, &record, error)) {
        return false;
    }
    point->record = annb_value_take(&record.fields);
    return true;
}

bool annb_outcome_excuse(const annb_ledger *ledger, annb_job *job, GError **error) {
    for (guint i = 0; i < job->points->len; i++) {
        annb_point *point = &g_array_index(job->points, annb_point, i);
        if (point->unsupported && point->record.type == ANN_NULL &&
            !write_record(ledger, job, point, ANNB_STATUS_UNSUPPORTED, point->unsupported, error)) {
            return false;
        }
    }
    return true;
}

/* NULL if there is no such file. */
static char *read_tail(const char *path) {
    FILE *log = fopen(path, "re");
    if (!log) {
        return NULL;
    }
    char bytes[TAIL_BYTES];
    if (fseek(log, -TAIL_BYTES, SEEK_END) != 0) {
        fseek(log, 0, SEEK_SET);
    }
    size_t count = fread(bytes, 1, sizeof bytes, log);
    fclose(log);
    return g_strstrip(g_utf8_make_valid(bytes, (gssize)count));
}

static char *explain(const annb_slurm_task *task) {
    if (task->refusal) {
        return g_strconcat("its Slurm task never started: ", task->refusal, NULL);
    }
    g_autofree char *path = annb_submission_log(task->submission, task->number);
    g_autofree char *tail = read_tail(path);
    const char *state = *task->queued.state ? task->queued.state : "no longer known";
    return tail
               ? g_strdup_printf("its Slurm task ended early (%s). %s ends:\n%s", state, path, tail)
               : g_strdup_printf("its Slurm task never started (%s), or could not write %s", state,
                                 path);
}

static annb_status status_of(const annb_queued *queued) {
    return strcmp(queued->state, "TIMEOUT") == 0         ? ANNB_STATUS_TIMEOUT
           : strcmp(queued->state, "OUT_OF_MEMORY") == 0 ? ANNB_STATUS_OUT_OF_MEMORY
                                                         : ANNB_STATUS_FAILED;
}

/* An earlier failure is not this task's outcome, nor an earlier success if the task was forced. */
static void find_record(const annb_ledger *ledger, const annb_slurm_task *task, annb_point *point) {
    const ann_value *submission = &task->submission->content;
    ann_value *record = &point->record;
    annb_value_clear(record);
    bool found = annb_store_find(ledger->store, &task->job->header, point->identity.hex, record);
    bool is_earlier = found && !annb_plan_is_of_submission(record, submission);
    point->was_stored =
        is_earlier && !ann_integer(submission, "force") && !annb_record_has_failed(record);
    if (is_earlier && !point->was_stored) {
        annb_value_clear(record);
    }
}

bool annb_outcome_gather(const annb_ledger *ledger, const annb_slurm_task *task, GError **error) {
    g_autofree char *cause = NULL;
    for (guint i = 0; i < task->job->points->len; i++) {
        annb_point *point = &g_array_index(task->job->points, annb_point, i);
        find_record(ledger, task, point);
        if (point->record.type != ANN_NULL || point->unsupported || task->was_cancelled) {
            continue;
        }
        cause = cause ? cause : explain(task);
        if (!write_record(ledger, task->job, point, status_of(&task->queued), cause, error)) {
            return false;
        }
    }
    return annb_outcome_excuse(ledger, task->job, error);
}
