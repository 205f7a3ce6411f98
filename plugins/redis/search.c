/* Searches, with VSIM. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "redis/redis.h"

/* A filter compares doubles, which hold every integer up to this. */
static const int64_t LARGEST_BOUND = INT64_C(1) << 53;

static struct {
    int64_t ef, filter_ef;
    bool always_threads, never_threads;
} wanted;

static atomic_uint searchers; /* The open connections that have searched */

void redis_configure(const ann_value *arguments) {
    wanted.ef = ann_integer(arguments, "ef");
    wanted.filter_ef = ann_integer(arguments, "filter_ef");
    wanted.always_threads = strcmp(ann_text(arguments, "thread"), "always") == 0;
    wanted.never_threads = strcmp(ann_text(arguments, "thread"), "never") == 0;
}

ann_status redis_prepare(engine_connection *connection, engine_shape shape, ann_message *error) {
    searchers += connection->shape.k == 0;
    connection->shape = shape;
    return ANN_OK;
}

void redis_end_searches(engine_connection *connection) {
    searchers -= connection->shape.k != 0;
}

/* To start a thread can cost more than a search, and pays only if another can run beside it. */
static bool wants_thread(const engine_context *context) {
    bool is_shared = searchers > 1 && (context->address || context->server->cpu_count > 1);
    return wanted.always_threads || (is_shared && !wanted.never_threads);
}

ann_status redis_search(engine_connection *connection, const void *vector, int64_t below,
                        ann_id *ids, ann_message *error) {
    if (below > LARGEST_BOUND || below <= -LARGEST_BOUND) {
        return ann_fail(
            error, ANN_UNSUPPORTED,
            "Redis filters in float64, which cannot tell %" PRId64 " from its neighbours", below);
    }
    engine_shape shape = connection->shape;
    redis_request request;
    redis_begin(&request, connection, "VSIM", vector);
    /* The server takes the larger of these two by itself. */
    redis_add_number(&request, "COUNT", shape.k);
    redis_add_number(&request, "EF", wanted.ef);
    if (!wants_thread(connection->context)) {
        redis_add_text(&request, "NOTHREAD");
    }
    char predicate[48];
    if (shape.column != ENGINE_NO_FILTER) {
        snprintf(predicate, sizeof predicate, ".c%d < %" PRId64, shape.column, below);
        redis_add_text(&request, "FILTER");
        redis_add_text(&request, predicate);
        if (wanted.filter_ef > 0) {
            redis_add_number(&request, "FILTER-EF", wanted.filter_ef);
        }
    }
    redis_send(connection, &request);
    redis_auto_reply reply = redis_receive(connection, error);
    for (size_t i = 0; reply && i < reply->elements && i < shape.k; i++) {
        ids[i] = strtoll(reply->element[i]->str, NULL, 10);
    }
    return reply ? ANN_OK : ANN_FAILED;
}

ann_status redis_explain(engine_connection *connection, const void *vector, int64_t below,
                         uint32_t *index_used, ann_message *plan) {
    *index_used = 1;
    snprintf(plan->text, sizeof plan->text, "Redis has no planner: VSIM scans only with TRUTH");
    return ANN_OK;
}
