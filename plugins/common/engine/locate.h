/* Finds a server's program on this machine, or in the server's own container. */
#ifndef COMMON_ENGINE_LOCATE_H
#define COMMON_ENGINE_LOCATE_H

#include "common/engine/driver.h"

typedef struct {
    engine_text path, version;
} engine_program;

/* Takes the first that the recipe accepts: from `make engines`, on PATH, in the usual folders.
 * Without one it gives ANN_UNSUPPORTED, and the command that installs it. */
ann_status engine_locate(const engine_driver *driver, engine_program *found, ann_message *error);

#endif
