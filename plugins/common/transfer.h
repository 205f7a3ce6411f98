/* Saves and loads the common parts of an index: see archive.h. */
#ifndef COMMON_TRANSFER_H
#define COMMON_TRANSFER_H

#include "common/archive.h"
#include "common/code_store.h"
#include "common/column_index.h"
#include "common/row_table.h"

/* These two load into what `quantizer_fit` or `code_store_fit` made of the same rows, which takes
 * only a sample's time and chooses the kernels. A store then has room for `capacity` rows. */
void quantizer_transfer(archive *file, quantizer *self);
void code_store_transfer(archive *file, code_store *self, size_t capacity);

/* These load into one that is still all zero. */
void row_table_transfer(archive *file, row_table *self);
void column_index_transfer(archive *file, column_index *self);

#endif
