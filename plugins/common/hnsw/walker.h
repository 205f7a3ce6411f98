/* The ways to fill a beam with the rows nearest to a probe, and one thread's memory for them. */
#ifndef COMMON_HNSW_WALKER_H
#define COMMON_HNSW_WALKER_H

#include "common/hnsw/index.h"
#include "common/ranker.h"

enum { WORD_BITS = 64 };

typedef struct {
    const hnsw *index;
    ranker ranker;
    size_t capacity;
    uint64_t *seen;  /* A bit for each row */
    uint32_t *trail; /* The seen rows in order: first the scored ones, then those being fetched */
    size_t seen_count, scored_count;
    candidate_heap frontier;
} walker;

/* These two return false if memory is short. A walker is freed even then. */
bool walker_init(walker *self, const hnsw *index);
/* Makes room for the index as it is now, for a beam of this width, and for a scan for k. */
bool walker_reserve(walker *self, size_t width, size_t k);
void walker_free(walker *self);

/* Empties the trail. */
void walker_forget(walker *self);
/* Visits all that the bottom layer reaches from a node. Returns false if that had been seen. */
bool walker_flood(walker *self, uint32_t node);

/* Expands nodes of a layer until the first `window` of the beam are all expanded. The beam carries
 * over from the layer above, so no node is scored twice. */
void walker_walk(walker *self, unsigned level, size_t window);
/* Starts a walk at the entry, and takes it greedily through the layers above `level`. */
void walker_descend(walker *self, uint32_t entry, unsigned level, size_t width);

/* Walks the bottom layer through all nodes, but keeps only those with an admitted row. Returns
 * false if it gave up, after scoring `budget` rows. */
bool walker_walk_admitted(walker *self, const ann_filter *filter, size_t budget);

/* Answers a query, from inside the gate. The probe is at the query. */
void walker_search(walker *self, const index_query *query, ann_id *ids);

/* Appends the row to the trail unless it was seen, without a branch. Returns the new length. */
static inline size_t walker_mark(uint64_t *seen, uint32_t *trail, size_t count, uint32_t row) {
    uint64_t word = seen[row / WORD_BITS];
    seen[row / WORD_BITS] = word | (uint64_t)1 << row % WORD_BITS;
    trail[count] = row;
    return count + (~word >> row % WORD_BITS & 1);
}

static inline void walker_visit(walker *self, uint32_t row) {
    self->seen_count = walker_mark(self->seen, self->trail, self->seen_count, row);
}

static inline bool walker_has_seen(const walker *self, uint32_t row) {
    return self->seen[row / WORD_BITS] >> row % WORD_BITS & 1;
}

#endif
