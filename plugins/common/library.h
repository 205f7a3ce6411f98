/* The calls that each bundled approximate index offers, so that one adapter serves them all.
 *
 * They take the ABI's plain data types, and know nothing of its calls. Searches on different
 * clients may run beside each other, and beside one `insert` or `remove`. */
#ifndef COMMON_LIBRARY_H
#define COMMON_LIBRARY_H

#include "common/archive.h"
#include "common/isa.h"

typedef enum {
    INDEX_OK,
    INDEX_NO_MEMORY,
    INDEX_TOO_LARGE,
    INDEX_TOO_FEW_ROWS,
    INDEX_UNKNOWN_ID
} index_status;

typedef struct {
    isa set;
    uint32_t metric;
    uint32_t threads;           /* For the build and for writes, at least 1 */
    const ann_value *arguments; /* Those of the build, checked */
    void (*progress)(uint64_t done, uint64_t total);
} index_settings;

typedef struct {
    const void *vector;
    uint32_t k;
    uint32_t effort;
    const ann_filter *filter; /* On a column that the rows have, or NULL */
} index_query;

typedef struct {
    /* Makes an empty index for rows like these, which `fill` or `transfer` then completes. Unless
     * `*index` is NULL, it is destroyed even after a failure. */
    index_status (*prepare)(const index_settings *settings, const ann_rows *rows, void **index);
    index_status (*fill)(void *index, const ann_rows *rows);
    archive_transfer *transfer;
    void (*destroy)(void *index);
    uint64_t (*bytes)(const void *index);

    /* NULL if memory is short. */
    void *(*open)(void *index);
    void (*close)(void *client);
    /* Writes k ids, nearest first, or as many as there are rows that pass. `ids` arrives filled
     * with ANN_NO_ID. */
    index_status (*search)(void *client, const index_query *query, ann_id *ids);
    uint64_t (*distance_count)(const void *client);

    /* These may be NULL, `repair` by itself. An unknown id ends a removal there. */
    index_status (*insert)(void *index, const ann_rows *rows);
    index_status (*remove)(void *index, const ann_id *ids, uint64_t count);
    index_status (*repair)(void *index);
} index_library;

/* The table of a plugin that runs this library. The description needs no version, build modes or
 * capabilities, and its one query parameter is the effort. */
const ann_plugin_v1 *library_plugin(const index_library *library, ann_description description);

#endif
