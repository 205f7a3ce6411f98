/* A hierarchical navigable small world graph that is walked on 8-bit codes.
 *
 * It takes the ABI's plain data types, and knows nothing of its calls. Searches on different
 * clients may run beside each other, and beside one `hnsw_insert` or `hnsw_remove`. */
#ifndef HNSW_HNSW_H
#define HNSW_HNSW_H

#include "common/archive.h"
#include "common/isa.h"

typedef struct hnsw hnsw;
typedef struct hnsw_client hnsw_client;

typedef enum { HNSW_OK, HNSW_NO_MEMORY, HNSW_TOO_LARGE, HNSW_UNKNOWN_ID } hnsw_status;

typedef struct {
    isa set;
    uint32_t metric;
    uint32_t degree;      /* M, at least 2 */
    uint32_t build_width; /* efConstruction, at least 1 */
    uint32_t threads;     /* For the build and for writes, at least 1 */
    void (*progress)(uint64_t done, uint64_t total);
} hnsw_settings;

typedef struct {
    const void *vector;
    uint32_t k;
    uint32_t width;           /* ef */
    const ann_filter *filter; /* On a column that the rows have, or NULL */
} hnsw_query;

hnsw_status hnsw_build(const hnsw_settings *settings, const ann_rows *rows, hnsw **result);
/* An empty index that suits these rows, for `hnsw_transfer` to load into. */
hnsw_status hnsw_prepare(const hnsw_settings *settings, const ann_rows *rows, hnsw **result);
archive_transfer hnsw_transfer;
void hnsw_destroy(hnsw *index);
uint64_t hnsw_bytes(const hnsw *index);

/* When memory is short, no row is inserted or removed. An unknown id ends a removal there. */
hnsw_status hnsw_insert(hnsw *index, const ann_rows *rows);
hnsw_status hnsw_remove(hnsw *index, const ann_id *ids, uint64_t count);
/* Links all rows anew. */
hnsw_status hnsw_repair(hnsw *index);

/* NULL if memory is short. */
hnsw_client *hnsw_open(hnsw *index);
void hnsw_close(hnsw_client *client);
uint64_t hnsw_distance_count(const hnsw_client *client);

/* Writes k ids, nearest first, or as many as there are rows that pass. */
hnsw_status hnsw_search(hnsw_client *client, const hnsw_query *query, ann_id *ids);

#endif
