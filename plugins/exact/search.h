/* Answers a chunk of queries in one pass over the rows, on one thread. */
#ifndef EXACT_SEARCH_H
#define EXACT_SEARCH_H

#include "exact/store.h"

/* There is at least one row and one query, and k is at least 1. */
typedef struct {
    const row_store *store;
    const ann_vectors *queries;
    uint32_t k;
    const ann_filter *filter;
    ann_id *ids;
} search_request;

/* Enough queries to share the cost of reading the rows, and few enough to bound the workspace. */
size_t search_chunk_size(const search_request *request);

/* Answers the queries from `begin` up to `end`. The workspace is kept from one search to the next,
 * so that few of them allocate. Returns false if memory runs out. */
bool search_queries(const search_request *request, size_t begin, size_t end, arena *workspace);

#endif
