/* The rows of an integer column in order of value, to count and list those below a limit. */
#ifndef COMMON_COLUMN_INDEX_H
#define COMMON_COLUMN_INDEX_H

#include <stdint.h>

#include "common/arena.h"

/* Starts as all zero. New entries wait in a short unsorted tail. */
typedef struct {
    arena entries;
    size_t count, sorted_count;
} column_index;

typedef bool (*row_test)(const void *context, uint32_t row);

/* Makes room for this many entries in all. Returns false if memory is short. */
bool column_index_reserve(column_index *self, size_t count);
void column_index_free(column_index *self);
size_t column_index_bytes(const column_index *self);

void column_index_add(column_index *self, int64_t value, uint32_t row);

/* Sorts the tail in, and drops the rows that fail the test. */
void column_index_tidy(column_index *self, row_test keeps, const void *context);

/* Takes the tail to hold the same share as the rest. */
size_t column_index_estimate(const column_index *self, int64_t below);

/* Returns how many rows it wrote. */
size_t column_index_list(const column_index *self, int64_t below, uint32_t *rows);

#endif
