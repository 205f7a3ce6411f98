/* Names the file, and reads the outcome of writing it from errno. */
#include "common/library_file.h"

#include <errno.h>
#include <unistd.h>

library_file library_file_in(const char *folder) {
    library_file file;
    snprintf(file.path, sizeof file.path, "%s/index.bin", folder);
    errno = 0;
    return file;
}

ann_status library_file_check(const library_file *file, ann_message *error) {
    /* Calls that succeed may leave other numbers there. */
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO ||
        access(file->path, F_OK) != 0) {
        return ann_fail(error, ANN_FAILED, "cannot write the index: %s", strerror(errno));
    }
    return ANN_OK;
}
