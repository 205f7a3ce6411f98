/* A window: clients that ask for a while, and keep a histogram and a sample of their answers. */
#ifndef ANNB_WORKER_WINDOW_H
#define ANNB_WORKER_WINDOW_H

#include "worker/asker.h"
#include "worker/crew.h"

/* How far a writer has come, for readers to check their answers against. */
typedef struct {
    const uint32_t *turns; /* For each first id, how many rows are removed before it */
    uint64_t turn_count;
    _Atomic uint32_t removed, inserted;
} annb_write_progress;

typedef struct {
    annb_asker asker;
    annb_buffer tallies;
    size_t client_count, sample_capacity;
    bool is_warm;
    uint64_t duration;  /* In nanoseconds */
    double arrival_gap; /* In nanoseconds; 0 for clients that ask as fast as they can */
    const annb_write_progress *writes; /* Set by a writer, who keeps client 0 to itself */
} annb_window;

#define annb_auto_window __attribute__((cleanup(annb_window_clear))) annb_window

/* Returns as the clients set off. Finish the crew before the window is cleared. */
ann_status annb_window_open(annb_window *window, annb_worker *worker, const annb_message *command,
                            const ann_value *cpus, annb_crew **crew, ann_message *error);
void annb_window_clear(annb_window *window);

#endif
