/* Points take the place of codes where those cannot tell the candidates apart: for a few close
 * calls, or for all rows in a tight cluster far from the centre. */
#include "common/ranker.h"

#include <math.h>

#include "common/sizes.h"

enum {
    TELLING_COUNT = 5, /* The spread of fewer distances is chance */
    SPARE_PLACES = 10, /* Beyond k and a quarter of it */
    SCAN_BATCH = 16,
    SCAN_SPARE = 32, /* A scan keeps twice k and this many more */
};

bool ranker_init(ranker *self, isa set, const code_store *store, const roster *rows) {
    *self = (ranker){.store = store, .roster = rows, .beam = beam_make(set)};
    return probe_allocate(&self->probe, store);
}

size_t ranker_width(const ranker *self, size_t k) {
    return smaller(k + k / 4 + SPARE_PLACES, self->roster->row_count);
}

static size_t scan_width(const ranker *self, size_t k) {
    return smaller(2 * k + SCAN_SPARE, self->roster->row_count + 1);
}

bool ranker_reserve(ranker *self, size_t width, size_t k) {
    return arena_reserve(&self->listed, (self->roster->capacity + 1) * sizeof(uint32_t)) &&
           beam_reserve(&self->beam, larger(width, scan_width(self, k)));
}

void ranker_free(ranker *self) {
    beam_free(&self->beam);
    probe_free(&self->probe);
    arena_free(&self->listed);
}

void ranker_score(ranker *self, const uint32_t *rows, size_t count, bool skips_removed) {
    code_store_prefetch(self->store, &self->probe, rows, smaller(count, SCAN_BATCH));
    for (size_t first = 0; first < count; first += SCAN_BATCH) {
        size_t end = smaller(first + SCAN_BATCH, count);
        code_store_prefetch(self->store, &self->probe, rows + end,
                            smaller(count - end, SCAN_BATCH));
        candidate near[SCAN_BATCH];
        size_t found = code_store_score(self->store, &self->probe, rows + first, end - first,
                                        beam_bound(&self->beam), near);
        size_t kept = skips_removed ? 0 : found;
        for (size_t i = kept; i < found; i++) {
            near[kept] = near[i];
            kept += roster_admit(self->roster, candidate_row(near[i]), NULL) != REMOVED;
        }
        beam_merge(&self->beam, near, kept);
    }
}

bool ranker_is_blurred(const ranker *self, size_t first) {
    const beam *found = &self->beam;
    if (self->probe.is_precise || found->count < first + TELLING_COUNT) {
        return false;
    }
    candidate last = found->items[found->count - 1];
    return code_store_margin(self->store, &self->probe, last) >
           candidate_distance(last) - candidate_distance(found->items[first]);
}

bool ranker_overflows(const ranker *self, size_t k) {
    return self->beam.count == self->beam.width &&
           !code_store_is_exact(self->store, &self->probe) && ranker_is_blurred(self, k - 1);
}

/* Lists the rows of the beam that may be among the nearest k. */
static size_t list_close_calls(const ranker *self, size_t k, uint32_t *rows) {
    const candidate *found = self->beam.items;
    float limit = -INFINITY;
    size_t count = 0;
    for (size_t place = 0; place < self->beam.count; place++) {
        float distance = candidate_distance(found[place]);
        float margin = code_store_margin(self->store, &self->probe, found[place]);
        if (place < k && distance + margin > limit) {
            limit = distance + margin;
        }
        rows[count] = candidate_row(found[place]);
        count += place < k || distance - margin < limit;
    }
    return count;
}

/* Leaves the nearest k of the beam at its head, in order. */
static void settle(ranker *self, size_t k) {
    for (size_t place = 0; place < smaller(k, self->beam.count); place++) {
        __builtin_prefetch(roster_record(self->roster, candidate_row(self->beam.items[place])));
    }
    if (self->probe.is_precise || code_store_is_exact(self->store, &self->probe)) {
        return;
    }
    size_t count = list_close_calls(self, k, self->listed.data);
    self->probe.is_precise = true;
    beam_reset(&self->beam, smaller(k, self->beam.width));
    ranker_score(self, self->listed.data, count, false);
}

static size_t answer(ranker *self, const index_query *query, bool with_twins, ann_id *ids) {
    settle(self, query->k);
    size_t count = 0;
    for (size_t place = 0; place < self->beam.count && count < query->k; place++) {
        uint32_t row = candidate_row(self->beam.items[place]);
        do {
            uint32_t id = roster_admit(self->roster, row, query->filter);
            if (id != REMOVED) {
                ids[count++] = id;
            }
            row = roster_record(self->roster, row)->next_twin;
        } while (with_twins && row != NO_ROW && count < query->k);
    }
    return count;
}

size_t ranker_answer(ranker *self, const index_query *query, ann_id *ids) {
    return answer(self, query, true, ids);
}

static void scan(ranker *self, const index_query *query) {
    beam_reset(&self->beam, scan_width(self, query->k));
    ranker_score(self, self->listed.data,
                 roster_list(self->roster, query->filter, self->listed.data), true);
}

/* Scans again when a row was removed between being found and being reported. */
void ranker_answer_by_scan(ranker *self, const index_query *query, ann_id *ids) {
    size_t found = 0, count = 0;
    do {
        probe_set_precision(&self->probe, self->store, false);
        scan(self, query);
        if (ranker_overflows(self, query->k)) {
            self->probe.is_precise = true;
            scan(self, query);
        }
        found = self->beam.count;
        count = answer(self, query, false, ids);
    } while (count < query->k && count < found);
    for (; count < query->k && ids[count] != ANN_NO_ID; count++) {
        ids[count] = ANN_NO_ID;
    }
}
