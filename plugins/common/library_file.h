/* The file of a library that saves its own index, and does not look at whether its writes fail. */
#ifndef COMMON_LIBRARY_FILE_H
#define COMMON_LIBRARY_FILE_H

#include <ann/sdk.h>
#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    char path[PATH_MAX + 16];
} library_file;

/* Call it just before the library, since it also clears errno. */
library_file library_file_in(const char *folder);
/* Call it just after the library has saved. Fails if errno tells of a write that did. */
ann_status library_file_check(const library_file *file, ann_message *error);

#ifdef __cplusplus
}
#endif

#endif
