/* Gives up root, for a server that refuses to run with it. */
#ifndef COMMON_ENGINE_PRIVILEGE_H
#define COMMON_ENGINE_PRIVILEGE_H

#include <stdbool.h>

/* Makes the process `nobody`, and the owner of its working folder. Call it in a child, before exec.
 * Sets errno on failure. */
bool engine_drop_root(void);

/* The same in two parts, for a command that runs in a container: the change of the working folder's
 * owner, and words to put before the command. They end with NULL. */
bool engine_give_folder(void);
extern const char *const engine_drop_root_words[];

#endif
