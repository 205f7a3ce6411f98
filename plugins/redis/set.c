/* The vector set: pipelined writes, its size, and searches. */
#include <inttypes.h>
#include <stdlib.h>

#include "redis/redis.h"

static struct { int64_t ef, filter_ef; } wanted;

static void begin(redis_request *request, const engine_connection *connection, const char *verb,
                  const void *vector) {
    request->count = 0;
    redis_add_text(request, verb);
    redis_add_text(request, connection->context->table);
    if (vector) {
        redis_add_text(request, "FP32");
        redis_add_bytes(request, vector, connection->context->setup->dimension * sizeof(float));
    }
}

/* Each write answers 1 if it added or removed its element. */
static ann_status await_writes(engine_connection *connection, uint64_t count, ann_message *error) {
    uint64_t written = 0;
    for (uint64_t i = 0; i < count; i++) {
        redis_auto_reply reply = redis_receive(connection, error);
        if (!reply) {
            return ANN_FAILED;
        }
        written += reply->integer == 1;
    }
    return engine_check_written(written, count, error);
}

static void write_attributes(const ann_rows *rows, uint64_t row, engine_text *json) {
    json->length = 0;
    for (uint32_t column = 0; column < rows->column_count; column++) {
        engine_append(json, "%s\"c%u\":%" PRId64, column > 0 ? "," : "{", column,
                      rows->columns[column][row]);
    }
    engine_append(json, "}");
}

ann_status redis_insert(engine_connection *connection, const ann_rows *rows, ann_message *error) {
    const ann_value *arguments = connection->context->setup->arguments;
    engine_text attributes = {0};
    for (uint64_t row = 0; row < rows->vectors->count; row++) {
        redis_request request;
        begin(&request, connection, "VADD", ann_row(rows->vectors, row));
        redis_add_number(&request, NULL, rows->ids[row]);
        redis_add_text(&request, ann_text(arguments, "quantization"));
        redis_add_number(&request, "M", ann_integer(arguments, "M"));
        redis_add_number(&request, "EF", ann_integer(arguments, "efConstruction"));
        if (rows->column_count > 0) {
            write_attributes(rows, row, &attributes);
            redis_add_text(&request, "SETATTR");
            redis_add_text(&request, attributes.text);
        }
        redis_send(connection, &request);
    }
    return await_writes(connection, rows->vectors->count, error);
}

ann_status redis_remove(engine_connection *connection, const ann_id *ids, uint64_t count,
                        ann_message *error) {
    for (uint64_t i = 0; i < count; i++) {
        redis_request request;
        begin(&request, connection, "VREM", NULL);
        redis_add_number(&request, NULL, ids[i]);
        redis_send(connection, &request);
    }
    return await_writes(connection, count, error);
}

/* A key has no size of its own on disk. */
uint64_t redis_measure(engine_connection *connection, bool whole_table) {
    const char *const words[] = {"MEMORY", "USAGE", connection->context->table, NULL};
    redis_auto_reply reply = whole_table ? NULL : redis_call(connection, words, &(ann_message){""});
    return reply ? (uint64_t)reply->integer : 0;
}

ann_status redis_drop(engine_connection *connection, ann_message *error) {
    redis_auto_reply reply =
        redis_call(connection, (const char *[]){"UNLINK", connection->context->table, NULL}, error);
    return reply ? ANN_OK : ANN_FAILED;
}

void redis_configure(const ann_value *arguments) {
    wanted.ef = ann_integer(arguments, "ef");
    wanted.filter_ef = ann_integer(arguments, "filter_ef");
}

ann_status redis_prepare(engine_connection *connection, engine_shape shape, ann_message *error) {
    connection->shape = shape;
    return ANN_OK;
}

ann_status redis_search(engine_connection *connection, const void *vector, int64_t below,
                        ann_id *ids, ann_message *error) {
    engine_shape shape = connection->shape;
    redis_request request;
    begin(&request, connection, "VSIM", vector);
    /* The server takes the larger of these two by itself. */
    redis_add_number(&request, "COUNT", shape.k);
    redis_add_number(&request, "EF", wanted.ef);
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
