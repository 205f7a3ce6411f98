/* Content hashes (XXH3, 128 bits) as text. */
#ifndef ANNB_BASE_HASH_H
#define ANNB_BASE_HASH_H

#include "base/error.h"
#include "base/value.h"

typedef struct {
    char hex[33];
} annb_hash;

annb_hash annb_hash_bytes(const void *bytes, size_t count);
/* The order of a map's keys does not matter. */
annb_hash annb_hash_value(const ann_value *value);
bool annb_hash_file(const char *path, annb_hash *hash, GError **error);

#endif
