/* The ways to fill a beam with the rows nearest to a probe, and one thread's memory for them. */
#ifndef HNSW_WALKER_H
#define HNSW_WALKER_H

#include "common/beam.h"
#include "hnsw/index.h"

typedef struct {
    const hnsw *index;
    probe probe;
    beam beam;
    size_t capacity;
    uint64_t *seen;  /* A bit for each row */
    uint32_t *trail; /* The seen rows in order: first the scored ones, then those being fetched */
    size_t seen_count, scored_count;
    candidate_heap frontier;
} walker;

/* These two return false if memory is short. A walker is freed even then. */
bool walker_init(walker *self, const hnsw *index);
/* Makes room for the index as it is now, and for a beam of this width. */
bool walker_reserve(walker *self, size_t width);
void walker_free(walker *self);

/* Empties the trail. */
void walker_forget(walker *self);
void walker_visit(walker *self, uint32_t row);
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

/* Merges into the beam the rows that the caller has put in the emptied trail. */
void walker_scan(walker *self, size_t total, bool skips_removed);

/* Whether the codes' error could span the beam from place `first` to its end. */
bool walker_is_blurred(const walker *self, size_t first);

#endif
