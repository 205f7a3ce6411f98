/* A hierarchical navigable small world graph that is walked on 8-bit codes.
 *
 * These are the calls of an index_library. Its arguments are M and efConstruction, and its effort
 * is ef. */
#ifndef COMMON_HNSW_HNSW_H
#define COMMON_HNSW_HNSW_H

#include "common/library.h"

index_status hnsw_prepare(const index_settings *settings, const ann_rows *rows, void **handle);
void hnsw_transfer(archive *file, void *handle);
void hnsw_destroy(void *handle);
uint64_t hnsw_bytes(const void *handle);

/* When memory is short, no row is inserted or removed. */
index_status hnsw_insert(void *handle, const ann_rows *rows);
index_status hnsw_remove(void *handle, const ann_id *ids, uint64_t count);
/* Links all rows anew. */
index_status hnsw_repair(void *handle);
/* Frees what only writes need. None may follow. */
void hnsw_seal(void *handle);

void *hnsw_open(void *handle);
void hnsw_close(void *handle);
index_status hnsw_search(void *handle, const index_query *query, ann_id *ids);
uint64_t hnsw_distance_count(const void *handle);

#endif
