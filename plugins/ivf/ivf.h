/* An inverted file: k-means lists of short codes, whose best rows are scored again on 8 bits, and
 * the close calls among those on floats.
 *
 * A row that is far from its centre has a code in a second list too.
 *
 * The lists' centres are themselves kept in lists, one for each region, so the same scan finds the
 * nearest lists and then the nearest rows. The store holds the regions' centres first, then those
 * of the lists, and then the data.
 *
 * Searches run inside the gate, and the writer closes it for a few rows at a time. */
#ifndef IVF_IVF_H
#define IVF_IVF_H

#include "common/gate.h"
#include "common/library.h"
#include "common/roster.h"
#include "ivf/lists.h"
#include "ivf/sorter.h"

/* Made for the first write. */
typedef struct {
    sorter sorter;
    short_scratch scratch;
    arena places; /* Where each row is in its two lists */
} writer;

typedef struct {
    index_settings settings;
    code_store store;
    roster roster;
    short_coder coder;
    lists regions, lists;
    uint32_t first_row; /* That is no centre */
    size_t present_count;
    bool has_voids; /* A zero vector is near to no centre, so its list says nothing */
    gate gate;

    /* For the writer alone. */
    arena homes;  /* The row of the centre to which each row belongs */
    arena spills; /* That of a second list that holds its code, or NO_ROW */
    arena freed;  /* Rows that were removed. The first `reusable_count` were before a tidying */
    size_t freed_count, reusable_count;
    float least_spill;
    writer *writer;
} ivf;

static inline uint32_t *ivf_homes(const ivf *index) {
    return index->homes.data;
}

static inline uint32_t *ivf_spills(const ivf *index) {
    return index->spills.data;
}

/* These three return false if memory is short. Reserving may move the rows. */
bool ivf_reserve(ivf *index, size_t capacity);
/* Puts the centres in the store, which holds the data, and gives each later row its home and spill.
 */
bool ivf_cluster(ivf *index);
/* Measures the deviation of the lists' codes. */
bool ivf_calibrate(const ivf *index, lists *measured);

void ivf_free_writer(ivf *index);

/* The calls of an index_library. Its arguments are nlist and bits, and its effort is nprobe. */
index_status ivf_prepare(const index_settings *settings, const ann_rows *rows, void **handle);
index_status ivf_fill(void *handle, const ann_rows *rows);
void ivf_transfer(archive *file, void *handle);
void ivf_destroy(void *handle);
uint64_t ivf_bytes(const void *handle);

/* When memory is short, the rows before some point are inserted. */
index_status ivf_insert(void *handle, const ann_rows *rows);
index_status ivf_remove(void *handle, const ann_id *ids, uint64_t count);

void *ivf_open(void *handle);
void ivf_close(void *handle);
index_status ivf_search(void *handle, const index_query *query, ann_id *ids);
uint64_t ivf_distance_count(const void *handle);

#endif
