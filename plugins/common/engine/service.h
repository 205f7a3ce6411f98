/* The one server of this process, private or the user's own: its identity, start and stop. */
#ifndef COMMON_ENGINE_SERVICE_H
#define COMMON_ENGINE_SERVICE_H

#include "common/engine/driver.h"
#include "common/engine/janitor.h"
#include "common/engine/locate.h"
#include "common/engine/private_server.h"

typedef struct {
    const engine_driver *driver;
    engine_context context;
    engine_text address;    /* What the context's address points to */
    engine_program program; /* For the user's own server, only the version is set */
    engine_private_server private_server;
    engine_janitor janitor;
    engine_connection *connection; /* For all but the clients' work */
} engine_service;

/* Chooses the server, and sets the program's version. `address` may be NULL or empty. */
ann_status engine_service_describe(engine_service *service, const char *address,
                                   ann_message *error);
ann_status engine_service_start(engine_service *service, const ann_setup *setup,
                                const ann_server_setup *server, ann_message *error);
void engine_service_stop(engine_service *service);
/* Connects again if the server has closed the connection, which idles while clients are timed. */
void engine_service_revive(engine_service *service);

/* Passes a status on, and adds what the server has to say to the message of a failure. */
ann_status engine_service_check(const engine_service *service, ann_status status,
                                ann_message *error);

#endif
