/* Room for a decoded copy of an array: a file in the cache, which the next run maps at once. */
#ifndef ANNB_DATASET_FILE_DECODED_H
#define ANNB_DATASET_FILE_DECODED_H

#include "base/buffer.h"
#include "base/error.h"

/* Writes into zeroed memory, and unloads what it has finished. */
typedef bool annb_decoded_fill(const void *context, const annb_buffer *copy, GError **error);

/* A read-only copy of so many bytes, from the cache or made by `fill`. `key` describes all that
 * the content depends on; without one the copy is not kept. */
bool annb_decoded_get(const char *key, uint64_t bytes, annb_decoded_fill *fill, const void *context,
                      annb_buffer *copy, GError **error);

/* The descriptor of a new file without a name in this folder, or -1. */
int annb_decoded_open_nameless(const char *folder);

#endif
