/* Writes the statements that every SQL engine spells alike. */
#include "common/engine/sql.h"

#include <inttypes.h>

engine_planner engine_sql_planner(const ann_value *query_arguments) {
    const char *planner = ann_text(query_arguments, "planner");
    return strcmp(planner, "index") == 0  ? ENGINE_PLAN_INDEX
           : strcmp(planner, "scan") == 0 ? ENGINE_PLAN_SCAN
                                          : ENGINE_PLAN_FREE;
}

engine_text engine_sql_create(const engine_context *context) {
    engine_text statement = {0};
    engine_append(&statement, "CREATE TABLE %s (id integer PRIMARY KEY, ", context->table);
    for (uint32_t column = 0; column < context->setup->column_count; column++) {
        engine_append(&statement, "c%u bigint NOT NULL, ", column);
    }
    engine_append(&statement, "v ");
    return statement;
}

engine_text engine_sql_delete(const engine_context *context, const ann_id *ids, uint64_t count) {
    engine_text statement = {0};
    engine_append(&statement, "DELETE FROM %s WHERE id IN (", context->table);
    for (uint64_t i = 0; i < count; i++) {
        engine_append(&statement, "%" PRId64 "%s", ids[i], i + 1 < count ? "," : ")");
    }
    return statement;
}

engine_text engine_sql_select(const engine_context *context, engine_shape shape, const char *hint,
                              const char *bound) {
    engine_text statement = {0};
    engine_append(&statement, "SELECT id FROM %s%s ", context->table, hint);
    if (shape.column != ENGINE_NO_FILTER) {
        engine_append(&statement, "WHERE c%d < %s ", shape.column, bound);
    }
    engine_append(&statement, "ORDER BY ");
    return statement;
}
