/* A child that drops our table from the user's own server, however the worker ends. */
#ifndef COMMON_ENGINE_JANITOR_H
#define COMMON_ENGINE_JANITOR_H

#include "common/engine/driver.h"

typedef struct {
    pid_t process; /* 0 while there is none */
    int lifeline;
} engine_janitor;

ann_status engine_janitor_start(engine_janitor *janitor, const engine_driver *driver,
                                const engine_context *context, ann_message *error);
/* Has the table dropped now, and waits for that. */
void engine_janitor_finish(engine_janitor *janitor);

#endif
