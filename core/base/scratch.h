/* Temporary folders that are locked while in use, so that what a killed process left can be told
 * and removed. Free of GLib, for the worker's sake. */
#ifndef ANNB_BASE_SCRATCH_H
#define ANNB_BASE_SCRATCH_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char path[PATH_MAX];
    int lock; /* A descriptor, which a forked child should close */
} annb_scratch;

/* TMPDIR, or /tmp. */
const char *annb_scratch_usual_parent(void);

/* Makes an empty, private folder in `parent`, after a sweep. A failure sets errno. */
bool annb_scratch_make(annb_scratch *scratch, const char *parent);
void annb_scratch_remove(annb_scratch *scratch);

/* Removes those in `parent` that this user made on this machine, and that nobody holds. */
void annb_scratch_sweep(const char *parent);

#endif
