/* One build's index, alive in a worker. Workloads drive it through these calls and measure.h. */
#ifndef ANNB_RUNNER_INDEX_SESSION_H
#define ANNB_RUNNER_INDEX_SESSION_H

#include "runner/builds.h"
#include "runner/measuring/scoring.h"
#include "runner/supervision/commands.h"

/* The caller sets the first group of fields, and leaves the rest zero. */
typedef struct {
    const annb_bench *bench;
    const annb_build *build;
    annb_budget budget;
    void (*on_progress)(void *context, double share);
    void *progress_context;

    annb_remote *remote;  /* NULL while there is no worker */
    uint64_t empty_bytes; /* The worker's memory before the build */
    ann_value server;     /* What it reported as it started: `settings` and `asymmetries` */
    annb_record cost;     /* The build's figures and flags */
    annb_renewal renewal; /* How far churn has come */
    ann_value memo;       /* A map for what workloads find out about this index */
    ann_value setting;    /* The query arguments that it last took */
    bool has_refused;     /* Whether it turned down the last ones, and is as it was before */
} annb_session;

/* Starts a worker and builds the index, or loads it from the index cache. If there is one, it is
 * made anew from the same ids. */
bool annb_session_build(annb_session *session, GError **error);
/* Ends the worker, and forgets the index. The session can then build again. */
void annb_session_close(annb_session *session);

/* Sets the query arguments, and puts them in the record with the plugin's label for them. */
bool annb_session_configure(annb_session *session, const ann_value *setting, annb_record *record,
                            GError **error);
/* Puts the index's present size in memory and on disk in the record. */
bool annb_session_size(annb_session *session, annb_record *record, GError **error);

/* The index's CPU time in a command: the worker's and its helpers', or a server's alone. NaN
 * if it is too short to tell. */
double annb_session_cpu_seconds(const annb_session *session, double own_seconds,
                                double helper_seconds);

/* The cores on which passes run. */
const annb_cores *annb_session_pass_cores(const annb_session *session);
const annb_vectors *annb_session_vectors(const annb_session *session);
/* The attribute columns that its rows come with, or NULL. */
const annb_filters *annb_session_columns(const annb_session *session);
annb_corpus annb_session_corpus(const annb_session *session, const ann_value *point);

#endif
