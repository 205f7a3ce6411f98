/* Makes the index, and tells how far that has come. */
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "pgvector/pgvector.h"

enum { PROGRESS_MILLISECONDS = 2000, PROGRESS_STEPS = 1000 };

static engine_text create_text(const engine_context *context) {
    const ann_value *arguments = context->setup->arguments;
    bool is_ivfflat = pgvector_is_ivfflat(context->setup->definition);
    engine_text text = {0};
    engine_append(&text, "CREATE INDEX %s_v ON %s USING %s (v %s_%s_ops) WITH ", context->table,
                  context->table, is_ivfflat ? "ivfflat" : "hnsw", pgvector_type_of(context->setup),
                  pgvector_metric_of(context->setup).name);
    if (is_ivfflat) {
        engine_append(&text, "(lists = %" PRId64 ")", ann_integer(arguments, "lists"));
    } else {
        engine_append(&text, "(m = %" PRId64 ", ef_construction = %" PRId64 ")",
                      ann_integer(arguments, "M"), ann_integer(arguments, "efConstruction"));
    }
    return text;
}

/* Asks on a second connection, which a short build never opens. The build can do without it. */
static void report_progress(const engine_context *context, engine_connection **watcher) {
    ann_message cause = {""};
    if (!*watcher && pgvector_connect(context, watcher, &cause) != ANN_OK) {
        return;
    }
    engine_text done = {0};
    pgvector_run(*watcher, &done, &cause,
                 "SELECT %d * blocks_done / blocks_total FROM pg_stat_progress_create_index "
                 "WHERE relid = '%s'::regclass AND blocks_total > 0",
                 PROGRESS_STEPS, context->table);
    if (done.length > 0) {
        context->setup->host->progress(strtoull(done.text, NULL, 10), PROGRESS_STEPS);
    }
}

ann_status pgvector_create_index(engine_connection *connection, ann_message *error) {
    PGconn *link = connection->link;
    engine_connection *watcher = NULL;
    bool sent = PQsendQuery(link, create_text(connection->context).text);
    while (sent && PQconsumeInput(link) && PQisBusy(link)) {
        if (poll(&(struct pollfd){PQsocket(link), POLLIN, 0}, 1, PROGRESS_MILLISECONDS) == 0) {
            report_progress(connection->context, &watcher);
        }
    }
    if (watcher) {
        pgvector_disconnect(watcher);
    }
    pgvector_auto_result result = pgvector_await(connection);
    return pgvector_check(connection, result, error);
}
