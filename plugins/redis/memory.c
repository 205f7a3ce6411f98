/* The server's memory: that it will evict nothing, and how much of it the set takes. */
#include <stdlib.h>

#include "redis/redis.h"

static uint64_t empty_bytes; /* What the allocator held before there was a set */

static ann_status refuse_eviction(engine_connection *connection, ann_message *error) {
    engine_text limit = {0};
    engine_text policy = {0};
    if (redis_read_information(connection, "maxmemory", &limit, error) != ANN_OK ||
        redis_read_information(connection, "maxmemory_policy", &policy, error) != ANN_OK) {
        return ANN_FAILED;
    }
    if (strcmp(limit.text, "0") != 0 && strcmp(policy.text, "noeviction") != 0) {
        return ann_fail(error, ANN_FAILED,
                        "the server's maxmemory-policy is '%.40s', so loading it could evict your "
                        "keys or ours; only noeviction will do",
                        policy.text);
    }
    return ANN_OK;
}

/* All but the server's own overhead, such as the buffers of clients and of the log. */
static uint64_t allocated_bytes(engine_connection *connection) {
    engine_text bytes = {0};
    redis_read_information(connection, "used_memory_dataset", &bytes, &(ann_message){""});
    return strtoull(bytes.text, NULL, 10);
}

ann_status redis_admit(engine_connection *connection, ann_message *error) {
    if (connection->context->address) {
        connection->context->server->report_asymmetry(
            "Redis's index size is the server's own estimate, which tends to be too low.");
    }
    empty_bytes = allocated_bytes(connection);
    return refuse_eviction(connection, error);
}

/* MEMORY USAGE is a formula that leaves out the allocator's rounding. A private server holds
 * nothing but the set, so there the allocator's own count tells more. */
uint64_t redis_measure(engine_connection *connection, bool whole_table) {
    if (whole_table) {
        return 0; /* A key has no size of its own on disk */
    }
    if (!connection->context->address) {
        uint64_t now = allocated_bytes(connection);
        return now > empty_bytes ? now - empty_bytes : 0;
    }
    const char *const words[] = {"MEMORY", "USAGE", connection->context->table, NULL};
    redis_auto_reply reply = redis_call(connection, words, &(ann_message){""});
    return reply ? (uint64_t)reply->integer : 0;
}
