/* Deals the machine out among parallel workers. */
#include "runner/budget.h"

#include <inttypes.h>

#include "system/machine.h"

uint64_t annb_budget_default_memory(void) {
    /* In whole steps: the kernel's total shifts a little between boots, and this is part of a
     * record's identity. */
    uint64_t step = 256 << 20;
    return MAX(annb_machine_get()->memory_bytes / 5 * 4 / step, 1) * step;
}

static void append_cores(ann_value *cpus, uint64_t first, uint64_t count) {
    for (uint64_t i = first; i < first + count; i++) {
        annb_value_append(cpus, annb_machine_get()->cores.as.items[i]);
    }
}

static void clear_budget(void *cleared) {
    annb_budget *budget = cleared;
    annb_value_clear(&budget->build_cpus);
    annb_value_clear(&budget->wide_cpus);
    annb_value_clear(&budget->supervisor_cpus);
}

GArray *annb_budget_divide(const annb_settings *settings, GError **error) {
    uint64_t cores = annb_machine_get()->cores.count;
    uint64_t workers = settings->parallelism;
    uint64_t narrow = MAX(settings->threads, 1);
    if (workers * narrow > cores) {
        (void)annb_refuse(error,
                          "--parallelism %" PRIu64 " with --threads %" PRIu64 " needs %" PRIu64
                          " physical cores of one kind, and there are %" PRIu64,
                          workers, narrow, workers * narrow, cores);
        return NULL;
    }
    uint64_t wide = settings->threads ? settings->threads : cores / workers;
    GArray *budgets = g_array_new(FALSE, FALSE, sizeof(annb_budget));
    g_array_set_clear_func(budgets, clear_budget);
    for (uint64_t i = 0; i < workers; i++) {
        annb_budget budget = {annb_value_list(), annb_value_list(), annb_value_list(),
                              settings->memory_limit ? settings->memory_limit
                                                     : annb_budget_default_memory() / workers};
        append_cores(&budget.build_cpus, i * wide, narrow);
        append_cores(&budget.wide_cpus, i * wide, wide);
        append_cores(&budget.supervisor_cpus, workers * wide, cores - workers * wide);
        append_cores(&budget.supervisor_cpus, i * wide + narrow, wide - narrow);
        if (budget.supervisor_cpus.count == 0) {
            /* It then scores on its own worker's cores, while that one is idle. */
            append_cores(&budget.supervisor_cpus, i * wide, wide);
        }
        g_array_append_val(budgets, budget);
    }
    return budgets;
}

ann_value annb_budget_describe(const annb_budget *budget) {
    ann_value description = annb_value_map();
    annb_put_copy(&description, "build_cpus", &budget->build_cpus);
    annb_put_copy(&description, "wide_cpus", &budget->wide_cpus);
    annb_put_copy(&description, "supervisor_cpus", &budget->supervisor_cpus);
    annb_put_integer(&description, "memory_limit", (int64_t)budget->memory_limit);
    return description;
}
