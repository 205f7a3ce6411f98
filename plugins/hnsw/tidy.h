/* The upkeep that follows writes. */
#ifndef HNSW_TIDY_H
#define HNSW_TIDY_H

#include "hnsw/linker.h"

/* Frees the removed rows, sorts the columns, and makes every node reachable. */
void tidy(linker *all);

/* Tidying reads the whole index, so it waits until enough was written to pay for that. */
bool tidy_is_due(const hnsw *index, size_t further_writes);

#endif
