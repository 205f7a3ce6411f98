/* The upkeep that follows writes. */
#ifndef COMMON_HNSW_TIDY_H
#define COMMON_HNSW_TIDY_H

#include "common/hnsw/linker.h"

/* Frees the removed rows, sorts the columns, and makes every node reachable. */
void tidy(linker *all);

#endif
