/* The cores and the memory that one worker gets. */
#ifndef ANNB_RUNNER_BUDGET_H
#define ANNB_RUNNER_BUDGET_H

#include "runner/settings.h"

typedef struct {
    ann_value build_cpus;      /* For builds, writes and single queries */
    ann_value wide_cpus;       /* For batches, and for several clients; it begins with the former */
    ann_value supervisor_cpus; /* Cores that no build gets, if there are any */
    uint64_t memory_limit;
} annb_budget;

/* One annb_budget for each parallel worker. They share no core. */
GArray *annb_budget_divide(const annb_settings *settings, GError **error);

uint64_t annb_budget_default_memory(void);
ann_value annb_budget_describe(const annb_budget *budget);

#endif
