/* One buffered file, with an error that sticks. */
#include "common/archive.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { PAGE_BYTES = 4096 };

static void fail(archive *file, ann_status status, const char *cause) {
    if (file->status == ANN_OK) {
        file->status = ann_fail(file->error, status, "cannot %s the index: %s",
                                file->is_loading ? "read" : "write", cause);
    }
}

static ann_status run(archive *file, const char *folder, archive_transfer *transfer, void *index) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/index.bin", folder);
    file->stream = fopen(path, file->is_loading ? "rbe" : "wbe");
    if (!file->stream) {
        fail(file, ANN_FAILED, strerror(errno));
        return file->status;
    }
    transfer(file, index);
    if (archive_has_loaded(file) && fgetc(file->stream) != EOF) {
        fail(file, ANN_FAILED, "its file is too long");
    }
    if (fclose(file->stream) != 0) {
        fail(file, ANN_FAILED, strerror(errno));
    }
    return file->status;
}

ann_status archive_save(const char *folder, archive_transfer *transfer, void *index,
                        ann_message *error) {
    return run(&(archive){.error = error}, folder, transfer, index);
}

ann_status archive_load(const char *folder, archive_transfer *transfer, void *index,
                        ann_message *error) {
    return run(&(archive){.is_loading = true, .error = error}, folder, transfer, index);
}

void archive_bytes(archive *file, void *data, size_t bytes) {
    if (file->status != ANN_OK || bytes == 0) {
        return;
    }
    size_t done = file->is_loading ? fread(data, 1, bytes, file->stream)
                                   : fwrite(data, 1, bytes, file->stream);
    if (done < bytes) {
        fail(file, ANN_FAILED, feof(file->stream) ? "its file is too short" : strerror(errno));
    }
}

void archive_expect(archive *file, bool condition, const char *cause) {
    if (!condition) {
        fail(file, ANN_FAILED, cause);
    }
}

bool archive_allocated(archive *file, bool succeeded) {
    if (!succeeded) {
        fail(file, ANN_OUT_OF_MEMORY, "out of memory");
    }
    return file->status == ANN_OK;
}

/* The length of the leading pages that are all zero, or of those that are not. */
static size_t measure_run(const char *data, size_t bytes, bool of_zeros) {
    static const char zeros[PAGE_BYTES];
    size_t length = 0;
    while (length < bytes) {
        size_t step = bytes - length < PAGE_BYTES ? bytes - length : PAGE_BYTES;
        if ((memcmp(data + length, zeros, step) == 0) != of_zeros) {
            break;
        }
        length += step;
    }
    return length;
}

/* Returns how far it got: past a run of zeros, and the run of data that follows. */
static size_t transfer_runs(archive *file, char *data, size_t bytes) {
    size_t skipped = file->is_loading ? 0 : measure_run(data, bytes, true);
    size_t stored = file->is_loading ? 0 : measure_run(data + skipped, bytes - skipped, false);
    ARCHIVE_VALUE(file, skipped);
    ARCHIVE_VALUE(file, stored);
    if (skipped > bytes || stored > bytes - skipped || skipped + stored == 0) {
        fail(file, ANN_FAILED, "its file has another layout");
        return 0;
    }
    archive_bytes(file, data + skipped, stored);
    return skipped + stored;
}

void archive_arena(archive *file, arena *memory) {
    size_t bytes = memory->bytes;
    ARCHIVE_VALUE(file, bytes);
    if (archive_has_loaded(file)) {
        archive_allocated(file, arena_reserve(memory, bytes));
    }
    for (size_t done = 0; done < bytes && file->status == ANN_OK;) {
        done += transfer_runs(file, (char *)memory->data + done, bytes - done);
    }
}

void *archive_array(archive *file, void *data, size_t bytes) {
    if (archive_has_loaded(file) && !data && bytes > 0) {
        data = aligned_alloc(CACHE_LINE, whole_lines(bytes));
        archive_allocated(file, data != NULL);
    }
    archive_bytes(file, data, bytes);
    return data;
}
