/* Where the server's programs lie: on this machine, or in a container of the server's own. */
#ifndef COMMON_ENGINE_PLACE_H
#define COMMON_ENGINE_PLACE_H

#include <stdbool.h>

#include "common/engine/text.h"

/* Runs a command there, and gives the end of its output. The words end with NULL. */
bool engine_place_ask(const char *const *words, engine_text *answer);
/* The path without links. False if there is no such file. */
bool engine_place_resolve(const char *path, engine_text *resolved);
bool engine_place_can_execute(const char *path);
/* Of a small file. */
bool engine_place_read(const char *path, engine_text *content);

#endif
