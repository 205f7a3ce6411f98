/* Answers a query: finds candidates on codes, and ranks the close calls on points.
 *
 * A scan takes the place of the walk where it is cheaper, as under a narrow filter, and where the
 * walk comes up short. Points take the place of codes where those cannot tell the candidates
 * apart, as in a tight cluster far from the centre. */
#include <math.h>
#include <stdlib.h>

#include "hnsw/walker.h"

enum {
    SCAN_SPARE = 32,    /* A scan keeps twice k and this many more */
    WALK_TO_SCAN = 3,   /* What a row costs a walk, in rows of a scan */
    ROWS_PER_PLACE = 8, /* A walk scores at least this many for each place in its beam */
};

struct hnsw_client {
    _Alignas(CACHE_LINE) gate_pass pass;
    hnsw *index;
    walker walker;
};

hnsw_client *hnsw_open(hnsw *index) {
    hnsw_client *client = aligned_alloc(CACHE_LINE, sizeof *client);
    if (!client) {
        return NULL;
    }
    *client = (hnsw_client){.index = index};
    gate_register(&index->gate, &client->pass);
    if (!walker_init(&client->walker, index)) {
        hnsw_close(client);
        return NULL;
    }
    return client;
}

void hnsw_close(hnsw_client *client) {
    gate_unregister(&client->index->gate, &client->pass);
    walker_free(&client->walker);
    free(client);
}

uint64_t hnsw_distance_count(const hnsw_client *client) {
    return client->walker.probe.distance_count;
}

static size_t walk_width(const hnsw *index, const hnsw_query *query) {
    size_t width = query->width > query->k ? query->width : query->k;
    return width < index->row_count ? width : index->row_count;
}

static size_t scan_width(const hnsw *index, const hnsw_query *query) {
    size_t width = 2 * (size_t)query->k + SCAN_SPARE;
    return width <= index->row_count ? width : index->row_count + 1;
}

/* How many rows a walk may score before a scan would have been cheaper; 0 if it surely is. */
static size_t walk_budget(const hnsw *index, const hnsw_query *query) {
    size_t width = walk_width(index, query);
    if (!query->filter) {
        return width + SCAN_SPARE < index->row_count ? SIZE_MAX : 0;
    }
    const column_index *column = &index->columns[query->filter->column];
    size_t passing = column_index_estimate(column, query->filter->below);
    size_t budget = passing / WALK_TO_SCAN;
    return passing > 0 && width * column->count / passing < budget / ROWS_PER_PLACE ? budget : 0;
}

/* Returns false if it is left to a scan. */
static bool walk(walker *self, const hnsw_query *query) {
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
    if (!query->filter && index->removed_count == 0) {
        walker_walk(self, 0, width);
    } else if (!walker_walk_admitted(self, query->filter, budget)) {
        return false;
    }
    return self->beam.count == width;
}

/* Lists the rows of the beam that may be among the nearest k. */
static size_t list_close_calls(const walker *self, size_t k, uint32_t *rows) {
    const code_store *store = &self->index->store;
    const candidate *found = self->beam.items;
    float limit = -INFINITY;
    size_t count = 0;
    for (size_t place = 0; place < self->beam.count; place++) {
        float distance = candidate_distance(found[place]);
        float margin = code_store_margin(store, &self->probe, found[place]);
        if (place < k && distance + margin > limit) {
            limit = distance + margin;
        }
        rows[count] = candidate_row(found[place]);
        count += place < k || distance - margin < limit;
    }
    return count;
}

/* Leaves the nearest k of the beam at its head, in order. */
static void rank(walker *self, size_t k) {
    if (self->probe.is_precise || self->index->store.quantizer.element == ANN_BITS) {
        return;
    }
    walker_forget(self);
    size_t count = list_close_calls(self, k, self->trail);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(record_of(self->index, self->trail[i]));
    }
    self->probe.is_precise = true;
    beam_reset(&self->beam, k < self->beam.width ? k : self->beam.width);
    walker_scan(self, count, false);
}

/* Returns the number of ids. A walk finds nodes, which stand for their twins too. */
static size_t answer(hnsw_client *client, const hnsw_query *query, bool with_twins, ann_id *ids) {
    rank(&client->walker, query->k);
    const beam *ranked = &client->walker.beam;
    size_t count = 0;
    for (size_t place = 0; place < ranked->count && count < query->k; place++) {
        uint32_t row = candidate_row(ranked->items[place]);
        do {
            uint32_t id = admitted_id(client->index, row, query->filter);
            if (id != REMOVED) {
                ids[count++] = id;
            }
            row = record_of(client->index, row)->next_twin;
        } while (with_twins && row != NO_ROW && count < query->k);
    }
    return count;
}

static bool answer_by_walk(hnsw_client *client, const hnsw_query *query, ann_id *ids) {
    walker *self = &client->walker;
    bool found = walk(self, query);
    if (found && walker_is_blurred(self, 0)) {
        self->probe.is_precise = true;
        found = walk(self, query);
    }
    return found && answer(client, query, true, ids) == query->k;
}

/* May list rows that were removed. */
static size_t list_rows(const hnsw *index, const ann_filter *filter, uint32_t *rows) {
    if (filter) {
        return column_index_list(&index->columns[filter->column], filter->below, rows);
    }
    size_t count = 0;
    for (uint32_t row = 0; row < index->row_count; row++) {
        rows[count] = row;
        count += admitted_id(index, row, NULL) != REMOVED; /* A free row may be being written */
    }
    return count;
}

static void scan(walker *self, const hnsw_query *query) {
    walker_forget(self);
    beam_reset(&self->beam, scan_width(self->index, query));
    walker_scan(self, list_rows(self->index, query->filter, self->trail), true);
}

/* Scans again when a row was removed between being found and being reported. */
static void answer_by_scan(hnsw_client *client, const hnsw_query *query, ann_id *ids) {
    walker *self = &client->walker;
    size_t found = 0, count = 0;
    do {
        probe_set_precision(&self->probe, &self->index->store, false);
        scan(self, query);
        if (self->beam.count == self->beam.width && walker_is_blurred(self, query->k - 1)) {
            self->probe.is_precise = true;
            scan(self, query);
        }
        found = self->beam.count;
        count = answer(client, query, false, ids);
    } while (count < query->k && count < found);
    for (; count < query->k && ids[count] != ANN_NO_ID; count++) {
        ids[count] = ANN_NO_ID;
    }
}

hnsw_status hnsw_search(hnsw_client *client, const hnsw_query *query, ann_id *ids) {
    hnsw *index = client->index;
    gate_enter(&index->gate, &client->pass);
    bool has_room =
        walker_reserve(&client->walker, walk_width(index, query) + scan_width(index, query));
    if (has_room && query->k > 0) {
        probe_set_query(&client->walker.probe, &index->store, query->vector);
        if (!answer_by_walk(client, query, ids)) {
            answer_by_scan(client, query, ids);
        }
    }
    gate_leave(&client->pass);
    return has_room ? HNSW_OK : HNSW_NO_MEMORY;
}
