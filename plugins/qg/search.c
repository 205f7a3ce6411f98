/* Answers a query along the edges' codes, or else by the HNSW's own search. */
#include <stdlib.h>

#include "common/sizes.h"
#include "qg/explorer.h"

enum { ROWS_PER_HOP = 8 }; /* With fewer rows than this for each hop, little is to be saved */

void *qg_open(void *handle) {
    explorer *self = lines_allocate(1, sizeof *self);
    if (self && !explorer_init(self, handle)) {
        qg_close(self);
        return NULL;
    }
    return self;
}

void qg_close(void *handle) {
    explorer_free(handle);
    free(handle);
}

uint64_t qg_distance_count(const void *handle) {
    return ((const explorer *)handle)->walker.ranker.probe.distance_count;
}

static bool answer_by_edges(explorer *self, const index_query *query, ann_id *ids) {
    ranker *ranking = &self->walker.ranker;
    if (!self->index->uses_edges || query->filter ||
        larger(query->effort, query->k) * ROWS_PER_HOP > ranking->roster->row_count) {
        return false;
    }
    explorer_walk(self);
    return !ranker_overflows(ranking, query->k) && ranker_answer(ranking, query, ids) == query->k;
}

index_status qg_search(void *handle, const index_query *query, ann_id *ids) {
    explorer *self = handle;
    const code_store *store = &self->index->base->store;
    probe *from = &self->walker.ranker.probe;
    if (!explorer_prepare(self, query->k, query->effort)) {
        return INDEX_NO_MEMORY;
    }
    probe_set_query(from, store, query->vector);
    if (!answer_by_edges(self, query, ids)) {
        probe_set_precision(from, store, false);
        walker_search(&self->walker, query, ids);
    }
    return INDEX_OK;
}
