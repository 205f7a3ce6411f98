/* Gives up root, for a server that refuses to run with it. */
#ifndef COMMON_ENGINE_PRIVILEGE_H
#define COMMON_ENGINE_PRIVILEGE_H

#include <stdbool.h>

/* Makes the process `nobody`, and the owner of its working folder. Call it in a child, before exec.
 * Sets errno on failure. */
bool engine_drop_root(void);

#endif
