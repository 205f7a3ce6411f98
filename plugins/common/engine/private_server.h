/* A server that this process starts for itself, in the scratch folder. */
#ifndef COMMON_ENGINE_PRIVATE_SERVER_H
#define COMMON_ENGINE_PRIVATE_SERVER_H

#include "common/engine/driver.h"

typedef struct {
    engine_launch launch;
    pid_t process;
} engine_private_server;

#define ENGINE_NO_PRIVATE_SERVER                                                                   \
    { .launch = {.folder = -1, .log = -1}, .process = -1 }

/* Sets the context's folder, and gives a connection on which a query has succeeded. */
ann_status engine_private_start(engine_private_server *server, const engine_driver *driver,
                                const char *program, engine_context *context,
                                engine_connection **connection, ann_message *error);
/* Undoes as much of a start as was done. */
void engine_private_stop(engine_private_server *server);
/* Adds to a message how the server ended, if it did, and the tail of its log. Any thread may. */
void engine_private_add_evidence(const engine_private_server *server, ann_message *error);

#endif
