/* The prepared search, with a binary vector and binary answers, and its plan. */
#include <inttypes.h>
#include <stdlib.h>

#include "mariadb/mariadb.h"

enum { MOST_PLAN_COLUMNS = 16, LONGEST_PLAN_CELL = 128 };

static struct {
    int64_t ef;
    engine_planner planner;
} wanted;

void maria_configure(const ann_value *arguments) {
    wanted.ef = ann_integer(arguments, "ef");
    wanted.planner = engine_sql_planner(arguments);
}

/* The server takes the larger of ef and k by itself, but cuts either down with no error. */
static ann_status set_session(engine_connection *connection, uint32_t k, ann_message *error) {
    if (k > MARIA_MOST_EF) {
        return ann_fail(error, ANN_UNSUPPORTED, "an ef below k means k, and MariaDB's ends at %d",
                        MARIA_MOST_EF);
    }
    /* The same queries come again, and a query cache would answer them. */
    ann_status status =
        maria_run(connection, NULL, error,
                  "SET SESSION query_cache_type = OFF, mhnsw_ef_search = %" PRId64, wanted.ef);
    engine_text ef = {0};
    status =
        status != ANN_OK ? status : maria_run(connection, &ef, error, "SELECT @@mhnsw_ef_search");
    if (status == ANN_OK && strtoll(ef.text, NULL, 10) != wanted.ef) {
        return ann_fail(error, ANN_FAILED, "the server cut ef down to %.20s", ef.text);
    }
    return status;
}

static engine_text select_text(const engine_connection *connection) {
    static const char *const urges[] = {
        [ENGINE_PLAN_FREE] = "",
        [ENGINE_PLAN_INDEX] = " FORCE INDEX (nearest)",
        [ENGINE_PLAN_SCAN] = " IGNORE INDEX (nearest)",
    };
    const engine_context *context = connection->context;
    engine_text text = engine_sql_select(context, connection->shape, urges[wanted.planner], "?");
    engine_append(&text, "vec_distance_%s(v, ?) LIMIT %u", maria_distance(context->setup),
                  connection->shape.k);
    return text;
}

ann_status maria_prepare(engine_connection *connection, engine_shape shape, ann_message *error) {
    connection->shape = shape;
    engine_text text = select_text(connection);
    ann_status status = set_session(connection, shape.k, error);
    status =
        status != ANN_OK ? status : maria_compile(connection, &text, &connection->search, error);
    MYSQL_BIND id = {.buffer_type = MYSQL_TYPE_LONG, .buffer = &connection->found_id};
    if (status == ANN_OK && mysql_stmt_bind_result(connection->search, &id)) {
        return maria_statement_failure(connection->search, error);
    }
    return status;
}

static bool execute(const engine_connection *connection, MYSQL_STMT *statement, const void *vector,
                    int64_t below) {
    MYSQL_BIND parameters[] = {
        {.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = &below},
        {.buffer_type = MYSQL_TYPE_BLOB,
         .buffer = (void *)vector,
         .buffer_length = connection->context->setup->dimension * sizeof(float)},
    };
    bool lacks_filter = connection->shape.column == ENGINE_NO_FILTER;
    return !mysql_stmt_bind_param(statement, parameters + lacks_filter) &&
           mysql_stmt_execute(statement) == 0;
}

ann_status maria_search(engine_connection *connection, const void *vector, int64_t below,
                        ann_id *ids, ann_message *error) {
    MYSQL_STMT *search = connection->search;
    if (!execute(connection, search, vector, below)) {
        return maria_statement_failure(search, error);
    }
    int fetched = 0;
    for (uint32_t i = 0; (fetched = mysql_stmt_fetch(search)) == 0 && i < connection->shape.k;
         i++) {
        ids[i] = connection->found_id;
    }
    return fetched == MYSQL_NO_DATA ? ANN_OK : maria_statement_failure(search, error);
}

/* One table makes a plan of one row. Its `key` decides, as `possible_keys` may name the index too.
 */
static bool read_plan(MYSQL_STMT *statement, uint32_t *index_used, engine_text *plan) {
    char cells[MOST_PLAN_COLUMNS][LONGEST_PLAN_CELL] = {{0}};
    MYSQL_BIND targets[MOST_PLAN_COLUMNS];
    for (size_t i = 0; i < MOST_PLAN_COLUMNS; i++) {
        targets[i] = (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING,
                                  .buffer = cells[i],
                                  .buffer_length = LONGEST_PLAN_CELL - 1};
    }
    unsigned count = mysql_stmt_field_count(statement);
    if (count > MOST_PLAN_COLUMNS || mysql_stmt_bind_result(statement, targets) ||
        mysql_stmt_fetch(statement) == 1) {
        return false;
    }
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
    *index_used = 0;
    for (unsigned i = 0; i < count; i++) {
        engine_append(plan, "%s%s: %s", i > 0 ? ", " : "", fields[i].name,
                      *cells[i] ? cells[i] : "none");
        *index_used |= strcmp(fields[i].name, "key") == 0 && strcmp(cells[i], "nearest") == 0;
    }
    return true;
}

ann_status maria_explain(engine_connection *connection, const void *vector, int64_t below,
                         uint32_t *index_used, ann_message *plan) {
    engine_text request = {0};
    engine_append(&request, "EXPLAIN %s", select_text(connection).text);
    MYSQL_STMT *statement = NULL;
    ann_status status = maria_compile(connection, &request, &statement, plan);
    engine_text text = {0};
    if (status == ANN_OK && execute(connection, statement, vector, below) &&
        read_plan(statement, index_used, &text)) {
        snprintf(plan->text, sizeof plan->text, "%.4000s", text.text);
    } else if (status == ANN_OK) {
        status = maria_statement_failure(statement, plan);
    }
    if (statement) {
        mysql_stmt_close(statement);
    }
    return status;
}
