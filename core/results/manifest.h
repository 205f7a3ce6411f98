/* The manifest: what a run ran on and how it was asked for, in RESULTS/manifests/ID.json. */
#ifndef ANNB_RESULTS_MANIFEST_H
#define ANNB_RESULTS_MANIFEST_H

#include "base/error.h"
#include "base/value.h"

/* The id of a Slurm task is longer: it begins with that of its submission. */
enum { ANNB_MANIFEST_ID_LENGTH = 25 };

/* A map with a new `id`, the time, the machine and the host's own build. The caller adds to it. */
ann_value annb_manifest_new(void);
bool annb_manifest_save(const ann_value *manifest, const char *results, GError **error);
/* Sets no error if there is no such manifest. `id` may be NULL. */
bool annb_manifest_read(const char *results, const char *id, ann_value *manifest, GError **error);
/* An array of the ids of all that the folder has. */
GPtrArray *annb_manifest_list(const char *results);

/* The present, in UTC, as text that sorts by time. */
ann_value annb_manifest_timestamp(void);

#endif
