/* The commands of database engines: starting the server, and explaining a query. */
#include "worker/asker.h"

static ann_value *serve_reply; /* The plugin's reports bring no context */

static void report_setting(const char *name, const char *value) {
    if (serve_reply) {
        annb_put_text((ann_value *)ann_find(serve_reply, "settings"), name, value);
    }
}

static void report_asymmetry(const char *sentence) {
    if (serve_reply) {
        annb_value_append((ann_value *)ann_find(serve_reply, "asymmetries"),
                          annb_value_text(sentence));
    }
}

ann_status annb_worker_serve(annb_worker *worker, annb_message *command, ann_value *reply,
                             ann_message *error) {
    annb_worker_take_setup(worker, command);
    static ann_server_setup setup;
    setup = (ann_server_setup){
        .size = sizeof setup,
        .cpu_count = ann_integer(&worker->build_command, "cpu_count"),
        .profile = ann_text(&worker->build_command, "profile"),
        .settings = ann_find(&worker->build_command, "settings"),
        .report_setting = report_setting,
        .report_asymmetry = report_asymmetry,
    };
    annb_value_put(reply, "settings", annb_value_map());
    annb_value_put(reply, "asymmetries", annb_value_list());
    serve_reply = reply;
    ann_status status = worker->server.start(&worker->setup, &setup, error);
    serve_reply = NULL;
    worker->is_serving = status == ANN_OK;
    return status;
}

ann_status annb_worker_explain(annb_worker *worker, annb_message *command, ann_value *reply,
                               ann_message *error) {
    annb_auto_asker asker = {0};
    if (!annb_asker_map(&asker, worker, command)) {
        return annb_worker_fail("map the queries", error);
    }
    uint32_t index_used = 0;
    ann_status status =
        worker->plan.explain(worker->clients[0], &asker.queries.vectors, asker.k,
                             asker.is_filtered ? &asker.filter : NULL, &index_used, error);
    error->text[sizeof error->text - 1] = '\0';
    annb_put_boolean(reply, "index_used", index_used);
    annb_put_text(reply, "plan", error->text);
    return status;
}
