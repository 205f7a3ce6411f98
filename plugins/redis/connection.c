/* Connects through hiredis, and asks the server what it is. */
#include <stdlib.h>

#include "common/engine/address.h"
#include "redis/redis.h"

enum { USUAL_PORT = 6379 };

static ann_status run(engine_connection *connection, const char *const *words, ann_message *error) {
    redis_auto_reply reply = redis_call(connection, words, error);
    return reply ? ANN_OK : ANN_FAILED;
}

static ann_status find_address(const engine_context *context, engine_address *address,
                               ann_message *error) {
    engine_text socket = {0};
    engine_append(&socket, "%s/socket", context->folder);
    ann_status status = engine_address_parse(context->address ? context->address : socket.text,
                                             (const char *[]){"redis", NULL}, address, error);
    address->port = address->port ? address->port : USUAL_PORT;
    return status;
}

static ann_status log_in(engine_connection *connection, const engine_address *address,
                         ann_message *error) {
    const char *password = address->password ? address->password : getenv("REDISCLI_AUTH");
    const char *user = address->user ? address->user : "default";
    /* The server's answer is left out: one that lacks the command would quote its arguments. */
    if (password && run(connection, (const char *[]){"AUTH", user, password, NULL}, error)) {
        return ann_fail(error, ANN_FAILED, "Redis: cannot log in with that user and password");
    }
    if (address->database) {
        return run(connection, (const char *[]){"SELECT", address->database, NULL}, error);
    }
    return ANN_OK;
}

ann_status redis_connect(const engine_context *context, engine_connection **connection,
                         ann_message *error) {
    engine_address address;
    if (find_address(context, &address, error) != ANN_OK) {
        return ANN_FAILED;
    }
    engine_connection *self = *connection = calloc(1, sizeof *self);
    struct timeval patience = {.tv_sec = ENGINE_CONNECT_SECONDS};
    if (self) {
        self->context = context;
        self->link = address.socket
                         ? redisConnectUnixWithTimeout(address.socket, patience)
                         : redisConnectWithTimeout(address.host, (int)address.port, patience);
    }
    if (!self || !self->link) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for a connection");
    }
    if (self->link->err) {
        return ann_fail(error, ANN_FAILED, "Redis: cannot connect to %s: %s",
                        address.socket ? address.socket : address.host, self->link->errstr);
    }
    ann_status status = log_in(self, &address, error);
    /* PING is answered even where keys are out of reach. */
    return status != ANN_OK ? status
                            : run(self, (const char *[]){"EXISTS", context->table, NULL}, error);
}

void redis_disconnect(engine_connection *connection) {
    redis_end_searches(connection);
    redisFree(connection->link);
    free(connection);
}

ann_status redis_read_information(engine_connection *connection, const char *field,
                                  engine_text *value, ann_message *error) {
    redis_auto_reply reply = redis_call(connection, (const char *[]){"INFO", NULL}, error);
    engine_text mark = {0};
    engine_append(&mark, "\n%s:", field);
    const char *line = reply && reply->str ? strstr(reply->str, mark.text) : NULL;
    if (line) {
        line += mark.length;
        engine_append(value, "%.*s", (int)strcspn(line, "\r\n"), line);
    }
    return reply ? ANN_OK : ANN_FAILED;
}

ann_status redis_identify(engine_connection *connection, engine_text *identity,
                          ann_message *error) {
    engine_append(identity, "Redis ");
    engine_address address;
    if (redis_read_information(connection, "redis_version", identity, error) != ANN_OK ||
        find_address(connection->context, &address, error) != ANN_OK) {
        return ANN_FAILED;
    }
    const char *const probe[] = {"VCARD", connection->context->table, NULL};
    if (run(connection, probe, error) != ANN_OK) {
        ann_message cause = *error;
        return ann_fail(error, strstr(cause.text, "unknown command") ? ANN_UNSUPPORTED : ANN_FAILED,
                        "%.100s offers no vector sets. %.1000s", identity->text, cause.text);
    }
    if (connection->context->address) {
        engine_append(identity, " at %s:%u/%s", address.socket ? address.socket : address.host,
                      address.socket ? 0 : address.port, address.database ? address.database : "0");
    }
    return ANN_OK;
}

ann_status redis_read_setting(engine_connection *connection, const char *name, engine_text *value,
                              ann_message *error) {
    redis_auto_reply reply =
        redis_call(connection, (const char *[]){"CONFIG", "GET", name, NULL}, error);
    if (!reply) {
        return ANN_FAILED;
    }
    if (reply->elements != 2) {
        return ann_fail(error, ANN_FAILED, "the server shows no value");
    }
    engine_append(value, "%s", reply->element[1]->str);
    return ANN_OK;
}
