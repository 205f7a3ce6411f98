/* Saves and loads the common parts of an index: see archive.h. */
#ifndef COMMON_TRANSFER_H
#define COMMON_TRANSFER_H

#include "common/archive.h"
#include "common/roster.h"
#include "common/short_coder.h"

/* These two load into what `quantizer_fit` or `code_store_fit` made of the same rows, which takes
 * only a sample's time and chooses the kernels. A store then has room for `capacity` rows. */
void quantizer_transfer(archive *file, quantizer *self);
void code_store_transfer(archive *file, code_store *self, size_t capacity);

/* These load into one that is still all zero, or for a roster, fresh from `roster_init`. */
void row_table_transfer(archive *file, row_table *self);
void roster_transfer(archive *file, roster *self);
void byte_table_transfer(archive *file, byte_table *self, isa set);
void short_coder_transfer(archive *file, short_coder *self, isa set);

#endif
