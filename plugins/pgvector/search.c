/* The prepared search, with a binary vector and binary answers, and its plan. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pgvector/pgvector.h"

/* The server plans this many executions one by one before it considers a generic plan. */
enum { TRIAL_EXECUTIONS = 5 };

static struct {
    int64_t ef, probes, max_scan_tuples;
    char iterative_scan[16];
    engine_planner planner;
} wanted;

void pgvector_configure(const ann_value *arguments) {
    const char *scan = ann_text(arguments, "iterative_scan");
    wanted.ef = ann_integer(arguments, "ef");
    wanted.probes = ann_integer(arguments, "probes");
    wanted.max_scan_tuples = ann_integer(arguments, "max_scan_tuples");
    wanted.planner = engine_sql_planner(arguments);
    /* The server's own word would be a boolean in YAML. */
    snprintf(wanted.iterative_scan, sizeof wanted.iterative_scan, "%s",
             strcmp(scan, "none") == 0 ? "off" : scan);
}

static ann_status write_hnsw_settings(uint32_t k, engine_text *settings, ann_message *error) {
    bool ends_at_ef =
        strcmp(wanted.iterative_scan, "off") == 0 && wanted.planner != ENGINE_PLAN_SCAN;
    if (k > PGVECTOR_MOST_EF && ends_at_ef) {
        return ann_fail(error, ANN_UNSUPPORTED,
                        "without iterative_scan, pgvector's HNSW gives at most %d rows",
                        PGVECTOR_MOST_EF);
    }
    /* The largest multiplier, or work_mem would end a scan before max_scan_tuples does. */
    engine_append(settings,
                  "SET hnsw.ef_search = %" PRId64 "; SET hnsw.iterative_scan = %s; "
                  "SET hnsw.max_scan_tuples = %" PRId64 "; SET hnsw.scan_mem_multiplier = 1000",
                  MIN(MAX(wanted.ef, k), PGVECTOR_MOST_EF), wanted.iterative_scan,
                  wanted.max_scan_tuples);
    return ANN_OK;
}

static ann_status set_session(engine_connection *connection, uint32_t k, ann_message *error) {
    static const char *const urges[] = {
        [ENGINE_PLAN_FREE] = "",
        [ENGINE_PLAN_INDEX] = "SET enable_seqscan = off; SET enable_sort = off",
        [ENGINE_PLAN_SCAN] = "SET enable_indexscan = off",
    };
    engine_text settings = {0};
    if (pgvector_is_ivfflat(connection->context->setup->definition)) {
        engine_append(&settings,
                      "SET ivfflat.probes = %" PRId64 "; SET ivfflat.iterative_scan = %s",
                      wanted.probes, wanted.iterative_scan);
    } else if (write_hnsw_settings(k, &settings, error) != ANN_OK) {
        return ANN_UNSUPPORTED;
    }
    /* Until a session has used the extension's type, it takes any value for these settings. */
    return pgvector_run(connection, NULL, error, "DEALLOCATE ALL; SELECT '[1]'::vector; %s; %s",
                        settings.text, urges[wanted.planner]);
}

ann_status pgvector_prepare(engine_connection *connection, engine_shape shape, ann_message *error) {
    ann_status status = set_session(connection, shape.k, error);
    if (status != ANN_OK) {
        return status;
    }
    connection->shape = shape;
    connection->has_settled = false;
    engine_text select = engine_sql_select(connection->context, shape, "", "$2");
    engine_append(&select, "v %s $1 LIMIT %u",
                  pgvector_metric_of(connection->context->setup).distance, shape.k);
    pgvector_auto_result result = PQprepare(connection->link, "search", select.text, 0, NULL);
    return pgvector_check(connection, result, error);
}

static PGresult *execute(engine_connection *connection, const void *vector, int64_t below) {
    char bytes[PGVECTOR_MOST_VECTOR_BYTES];
    uint64_t bound = htobe64((uint64_t)below);
    const char *const values[] = {bytes, (const char *)&bound};
    const int lengths[] = {(int)pgvector_encode(connection->context->setup, vector, bytes),
                           sizeof bound};
    static const int binary[] = {1, 1};
    int count = connection->shape.column == ENGINE_NO_FILTER ? 1 : 2;
    return PQexecPrepared(connection->link, "search", count, values, lengths, binary, 1);
}

/* Uses the trials up, so that however short the warm-up, one plan serves all that is timed. */
static ann_status settle(engine_connection *connection, const void *vector, int64_t below,
                         ann_message *error) {
    ann_status status = ANN_OK;
    for (int trial = 0; trial < TRIAL_EXECUTIONS && status == ANN_OK; trial++) {
        pgvector_auto_result result = execute(connection, vector, below);
        status = pgvector_check(connection, result, error);
    }
    connection->has_settled = true;
    return status;
}

ann_status pgvector_search(engine_connection *connection, const void *vector, int64_t below,
                           ann_id *ids, ann_message *error) {
    ann_status status = connection->has_settled ? ANN_OK : settle(connection, vector, below, error);
    if (status != ANN_OK) {
        return status;
    }
    pgvector_auto_result result = execute(connection, vector, below);
    uint32_t count = (uint32_t)PQntuples(result);
    for (uint32_t i = 0; i < count && i < connection->shape.k; i++) {
        uint32_t id = 0;
        memcpy(&id, PQgetvalue(result, (int)i, 0), sizeof id);
        ids[i] = be32toh(id);
    }
    return pgvector_check(connection, result, error);
}

static void write_literal(FILE *stream, const ann_setup *setup, const void *vector) {
    bool is_bits = setup->element == ANN_BITS;
    fputs(is_bits ? "'" : "'[", stream);
    for (uint32_t i = 0; i < setup->dimension; i++) {
        if (is_bits) {
            fprintf(stream, "%d", ((const uint8_t *)vector)[i / 8] >> (7 - i % 8) & 1);
        } else {
            fprintf(stream, "%s%.9g", i > 0 ? "," : "", ((const float *)vector)[i]);
        }
    }
    fputs(is_bits ? "'" : "]'", stream);
}

/* EXECUTE shows the very plan that the session has settled on, and takes only literals. */
static PGresult *ask_for_plan(engine_connection *connection, const void *vector, int64_t below) {
    char *statement = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&statement, &length);
    if (!stream) {
        return NULL;
    }
    fputs("EXPLAIN EXECUTE search(", stream);
    write_literal(stream, connection->context->setup, vector);
    if (connection->shape.column != ENGINE_NO_FILTER) {
        fprintf(stream, ", '%" PRId64 "'", below);
    }
    fputs(")", stream);
    PGresult *result = fclose(stream) == 0 ? PQexec(connection->link, statement) : NULL;
    free(statement);
    return result;
}

ann_status pgvector_explain(engine_connection *connection, const void *vector, int64_t below,
                            uint32_t *index_used, ann_message *plan) {
    pgvector_auto_result result = ask_for_plan(connection, vector, below);
    engine_text mark = {0};
    engine_append(&mark, "Index Scan using %s_v on ", connection->context->table);
    engine_text text = {0};
    for (int row = 0; row < PQntuples(result); row++) {
        /* The cut is for lines that quote the whole vector. */
        engine_append(&text, "%s%.160s", row > 0 ? "\n" : "", PQgetvalue(result, row, 0));
    }
    *index_used = strstr(text.text, mark.text) != NULL;
    snprintf(plan->text, sizeof plan->text, "%.4000s", text.text);
    return pgvector_check(connection, result, plan);
}
