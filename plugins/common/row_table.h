/* A hash table from 32-bit keys to row numbers, in which a key may occur more than once. */
#ifndef COMMON_ROW_TABLE_H
#define COMMON_ROW_TABLE_H

#include "common/arena.h"
#include "common/candidate.h"

/* Starts as all zero. */
typedef struct {
    arena cells;
    size_t cell_count;
} row_table;

/* Makes room for this many entries in all. Returns false if memory is short. */
bool row_table_reserve(row_table *self, size_t count);
void row_table_free(row_table *self);

void row_table_add(row_table *self, uint32_t key, uint32_t row);
/* The entry must be there. */
void row_table_remove(row_table *self, uint32_t key, uint32_t row);

/* Gives the rows of a key one by one, and then NO_ROW. `*cursor` starts as 0. */
uint32_t row_table_next(const row_table *self, uint32_t key, size_t *cursor);

#endif
