/* Builds an exact index of some rows in a worker, and sends it one batch. */
#include "runner/searcher.h"

#include <math.h>

#include "runner/budget.h"
#include "runner/commands.h"
#include "system/machine.h"

typedef struct {
    uint32_t metric, k;
    const annb_matrix *rows, *queries;
    uint64_t memory_limit;
} search;

static bool run_worker(const search *wanted, annb_plugin *plugin, const annb_pass_output *output,
                       GError **error) {
    const annb_cores all = annb_budget_all_cores();
    const annb_cores *cores = &all;
    annb_auto_buffer ids = {0};
    g_autoptr(annb_remote) remote = NULL;
    if (!annb_commands_ids(&ids, 0, wanted->rows->vectors.count, error) ||
        !(remote = annb_remote_start(wanted->memory_limit, INFINITY, error))) {
        return false;
    }
    annb_auto_message build =
        annb_commands_build(plugin, wanted->metric, &(ann_value){.type = ANN_MAP}, wanted->rows,
                            &ids, all.worker.count, wanted->memory_limit);
    annb_auto_message pass = annb_commands_pass(wanted->queries, wanted->k, true, output);
    return annb_plugin_load(plugin, remote, cores, NULL, error) &&
           annb_remote_call(remote, &build, cores, NULL, error) &&
           annb_remote_call(remote, &pass, cores, NULL, error);
}

static bool search_exactly(void *memory_limit, uint32_t metric, const annb_matrix *rows,
                           const annb_matrix *queries, uint32_t k, ann_id *positions,
                           GError **error) {
    /* By its own path, so that no plugin of the user's can stand in for it. */
    g_autofree char *path = annb_machine_own_path("plugins/libexact.so");
    search wanted = {metric, k, rows, queries, GPOINTER_TO_SIZE(memory_limit)};
    annb_auto_pass_output output = {0};
    g_autoptr(GError) problem = NULL;
    g_autoptr(annb_plugin) plugin = annb_plugin_describe(path, NULL, NULL, &problem);
    if (!plugin || !annb_pass_output_create(&output, queries->vectors.count, k, &problem) ||
        !run_worker(&wanted, plugin, &output, &problem)) {
        bool of_point = problem->domain == annb_status_domain();
        annb_error_set(error, of_point ? ANNB_FAILURE : problem->code, "exact search failed: %s",
                       problem->message);
        return false;
    }
    memcpy(positions, output.answers.data, output.answers.bytes);
    return true;
}

annb_searcher annb_searcher_exact(uint64_t memory_limit) {
    /* A limit that is meant to catch a plugin must leave truth room to work in. */
    uint64_t least = 256 << 20;
    uint64_t limit = memory_limit ? MAX(memory_limit, least) : annb_budget_default_memory();
    return (annb_searcher){search_exactly, GSIZE_TO_POINTER(limit), limit};
}
