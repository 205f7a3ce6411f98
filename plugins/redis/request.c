/* Builds commands word by word, so that no text is ever parsed, and reads their replies. */
#include <inttypes.h>

#include "redis/redis.h"

void redis_add_bytes(redis_request *request, const void *bytes, size_t length) {
    request->words[request->count] = bytes;
    request->lengths[request->count++] = length;
}

void redis_add_text(redis_request *request, const char *text) {
    redis_add_bytes(request, text, strlen(text));
}

void redis_add_number(redis_request *request, const char *keyword, int64_t number) {
    if (keyword) {
        redis_add_text(request, keyword);
    }
    char *digits = request->numbers[request->count];
    snprintf(digits, sizeof request->numbers[0], "%" PRId64, number);
    redis_add_text(request, digits);
}

void redis_begin(redis_request *request, const engine_connection *connection, const char *verb,
                 const void *vector) {
    request->count = 0;
    redis_add_text(request, verb);
    redis_add_text(request, connection->context->table);
    if (vector) {
        redis_add_text(request, "FP32");
        redis_add_bytes(request, vector, connection->context->setup->dimension * sizeof(float));
    }
}

void redis_send(engine_connection *connection, redis_request *request) {
    redisAppendCommandArgv(connection->link, request->count, request->words, request->lengths);
}

redisReply *redis_receive(engine_connection *connection, ann_message *error) {
    void *received = NULL;
    if (redisGetReply(connection->link, &received) != REDIS_OK) {
        ann_fail(error, ANN_FAILED, "Redis: %s", connection->link->errstr);
        return NULL;
    }
    redisReply *reply = received;
    if (reply->type == REDIS_REPLY_ERROR) {
        ann_fail(error, ANN_FAILED, "Redis: %s", reply->str);
        freeReplyObject(reply);
        return NULL;
    }
    return reply;
}

redisReply *redis_call(engine_connection *connection, const char *const *words,
                       ann_message *error) {
    redis_request request = {0};
    for (; *words; words++) {
        redis_add_text(&request, *words);
    }
    redis_send(connection, &request);
    return redis_receive(connection, error);
}
