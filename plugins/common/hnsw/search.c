/* Answers a query by a walk. A scan takes its place where that is cheaper, as under a narrow
 * filter, and where the walk comes up short. */
#include <stdlib.h>

#include "common/hnsw/walker.h"
#include "common/sizes.h"

enum {
    FEW_ROWS = 32,      /* A beam that leaves out no more than these saves nothing */
    WALK_TO_SCAN = 3,   /* What a row costs a walk, in rows of a scan */
    ROWS_PER_PLACE = 8, /* A walk scores at least this many for each place in its beam */
};

typedef struct {
    _Alignas(CACHE_LINE) gate_pass pass;
    hnsw *index;
    walker walker;
} hnsw_client;

void *hnsw_open(void *handle) {
    hnsw *index = handle;
    hnsw_client *client = lines_allocate(1, sizeof *client);
    if (!client) {
        return NULL;
    }
    client->index = index;
    gate_register(&index->gate, &client->pass);
    if (!walker_init(&client->walker, index)) {
        hnsw_close(client);
        return NULL;
    }
    return client;
}

void hnsw_close(void *handle) {
    hnsw_client *client = handle;
    gate_unregister(&client->index->gate, &client->pass);
    walker_free(&client->walker);
    free(client);
}

uint64_t hnsw_distance_count(const void *handle) {
    return ((const hnsw_client *)handle)->walker.ranker.probe.distance_count;
}

static size_t walk_width(const hnsw *index, const index_query *query) {
    return smaller(larger(query->effort, query->k), index->roster.row_count);
}

/* How many rows a walk may score before a scan would have been cheaper; 0 if it surely is. */
static size_t walk_budget(const hnsw *index, const index_query *query) {
    size_t width = walk_width(index, query);
    if (!query->filter) {
        return width + FEW_ROWS < index->roster.row_count ? SIZE_MAX : 0;
    }
    size_t passing = roster_estimate(&index->roster, query->filter);
    size_t budget = passing / WALK_TO_SCAN;
    return passing > 0 && width * index->roster.row_count / passing < budget / ROWS_PER_PLACE
               ? budget
               : 0;
}

/* Returns false if it is left to a scan. */
static bool walk(walker *self, const index_query *query) {
    const hnsw *index = self->index;
    size_t width = walk_width(index, query);
    size_t budget = walk_budget(index, query);
    uint32_t entry = index->graph.entry;
    if (entry == NO_ROW || budget == 0) {
        return false;
    }
    walker_descend(self, entry, 0, width);
    uint32_t void_node = index->void_node;
    if (void_node != NO_ROW) {
        walker_visit(self, void_node);
    }
    if (!query->filter && index->roster.removed_count == 0) {
        walker_walk(self, 0, width);
    } else if (!walker_walk_admitted(self, query->filter, budget)) {
        return false;
    }
    return self->ranker.beam.count == width;
}

void walker_search(walker *self, const index_query *query, ann_id *ids) {
    bool found = walk(self, query);
    if (found && ranker_is_blurred(&self->ranker, 0)) {
        self->ranker.probe.is_precise = true;
        found = walk(self, query);
    }
    if (!found || ranker_answer(&self->ranker, query, ids) < query->k) {
        ranker_answer_by_scan(&self->ranker, query, ids);
    }
}

index_status hnsw_search(void *handle, const index_query *query, ann_id *ids) {
    hnsw_client *client = handle;
    hnsw *index = client->index;
    gate_enter(&index->gate, &client->pass);
    bool has_room = walker_reserve(&client->walker, walk_width(index, query), query->k);
    if (has_room) {
        probe_set_query(&client->walker.ranker.probe, &index->store, query->vector);
        walker_search(&client->walker, query, ids);
    }
    gate_leave(&client->pass);
    return has_room ? INDEX_OK : INDEX_NO_MEMORY;
}
