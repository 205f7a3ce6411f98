/* A file that is either written or read by the same calls, so one function describes both.
 *
 *   static void transfer(archive *file, void *index) {
 *       my_index *self = index;
 *       ARCHIVE_VALUE(file, self->count);
 *       archive_arena(file, &self->rows);
 *   }
 *
 * After a failure all calls do nothing, and what they would have read keeps its value. Bytes are
 * stored as they lie in memory, and trusted: only the same binary reads them, and the host has
 * checked their hash. */
#ifndef COMMON_ARCHIVE_H
#define COMMON_ARCHIVE_H

#include <ann/sdk.h>

#include "common/arena.h"

typedef struct {
    bool is_loading;
    ann_status status;
    FILE *stream;
    ann_message *error;
} archive;

/* What a failed load leaves behind must be safe to destroy. */
typedef void archive_transfer(archive *file, void *index);

/* The two calls of ann_save_v1, for an index that one function transfers. */
ann_status archive_save(const char *folder, archive_transfer *transfer, void *index,
                        ann_message *error);
ann_status archive_load(const char *folder, archive_transfer *transfer, void *index,
                        ann_message *error);

void archive_bytes(archive *file, void *data, size_t bytes);
/* For a number, or a struct or array without pointers. */
#define ARCHIVE_VALUE(file, value) archive_bytes(file, (void *)&(value), sizeof(value))

/* A whole arena, with its capacity. It must still be all zero when it loads: pages of zeros are
 * skipped, so they take neither disk nor memory. */
void archive_arena(archive *file, arena *memory);

/* Transfers `data` and returns it. While loading, a NULL is first replaced by memory for `free`,
 * aligned to a cache line: `self->ids = archive_array(file, self->ids, bytes);` */
void *archive_array(archive *file, void *data, size_t bytes);

/* Whether this is a load that has gone well so far, so that what was read can be acted on. */
static inline bool archive_has_loaded(const archive *file) {
    return file->is_loading && file->status == ANN_OK;
}

/* Fails for this cause unless the condition holds. */
void archive_expect(archive *file, bool condition, const char *cause);

/* Takes the outcome of an allocation. Returns whether all is still well. */
bool archive_allocated(archive *file, bool succeeded);

#endif
