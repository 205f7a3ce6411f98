/* Walks the graph as a pipeline: while one node's neighbours are scored, the codes of the next
 * one's neighbours and the links of a third are on their way from memory. */
#include "common/hnsw/walker.h"

#include <stdlib.h>

#include "common/sizes.h"

enum { BATCH = 64, FLOOD_AHEAD = 8 };

bool walker_init(walker *self, const hnsw *index) {
    *self = (walker){.index = index};
    return ranker_init(&self->ranker, index->settings.set, &index->store, &index->roster);
}

static void free_arrays(walker *self) {
    free(self->seen);
    free(self->trail);
    free(self->frontier.items);
}

static size_t seen_words(size_t capacity) {
    return capacity / WORD_BITS + 1;
}

bool walker_reserve(walker *self, size_t width, size_t k) {
    size_t capacity = self->index->roster.capacity;
    if (self->capacity < capacity) {
        free_arrays(self);
        self->seen = calloc(seen_words(capacity), sizeof *self->seen);
        self->trail = malloc((capacity + 1) * sizeof *self->trail);
        self->frontier.items = malloc(capacity * sizeof(candidate));
        self->seen_count = 0;
        self->capacity = self->seen && self->trail && self->frontier.items ? capacity : 0;
    }
    return self->capacity == capacity && ranker_reserve(&self->ranker, width, k);
}

void walker_free(walker *self) {
    free_arrays(self);
    ranker_free(&self->ranker);
}

void walker_forget(walker *self) {
    uint64_t *seen = self->seen;
    size_t count = self->seen_count;
    if (count > seen_words(self->capacity) / 4) {
        memset(seen, 0, seen_words(self->capacity) * sizeof *seen);
    } else {
        for (size_t i = 0; i < count; i++) {
            seen[self->trail[i] / WORD_BITS] = 0;
        }
    }
    self->seen_count = 0;
    self->scored_count = 0;
}

static inline void visit_neighbours(walker *self, const graph_layer *layer, uint32_t node) {
    const graph_link *link = graph_list(layer, node);
    const graph_link *end = link + layer->degree;
    uint64_t *seen = self->seen;
    uint32_t *trail = self->trail;
    size_t count = self->seen_count;
    for (uint32_t row; link < end && (row = graph_follow(link)) != NO_ROW; link++) {
        count = walker_mark(seen, trail, count, row);
    }
    self->seen_count = count;
}

bool walker_flood(walker *self, uint32_t node) {
    const graph_layer *layer = &self->index->graph.layers[0];
    size_t first = self->seen_count;
    walker_visit(self, node);
    for (size_t next = first; next < self->seen_count; next++) {
        if (next + FLOOD_AHEAD < self->seen_count) {
            prefetch_lines(graph_list(layer, self->trail[next + FLOOD_AHEAD]), layer->list_bytes);
        }
        visit_neighbours(self, layer, self->trail[next]);
    }
    return self->seen_count > first;
}

static void fetch_neighbours(walker *self, const graph_layer *layer, uint32_t node) {
    size_t first = self->seen_count;
    visit_neighbours(self, layer, node);
    code_store_prefetch(&self->index->store, &self->ranker.probe, self->trail + first,
                        self->seen_count - first);
}

/* Scores a batch of the trail before `end`. Returns how many of it can enter the beam. */
static size_t score_batch(walker *self, size_t end, candidate *results) {
    size_t first = self->scored_count;
    size_t count = smaller(end - first, BATCH);
    self->scored_count += count;
    return code_store_score(&self->index->store, &self->ranker.probe, self->trail + first, count,
                            beam_bound(&self->ranker.beam), results);
}

static void prefetch_links(const graph_layer *layer, const candidate *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        prefetch_lines(graph_list(layer, candidate_row(nodes[i])), layer->list_bytes);
    }
}

void walker_walk(walker *self, unsigned level, size_t window) {
    const graph_layer *layer = &self->index->graph.layers[level];
    beam_clear_marks(&self->ranker.beam);
    uint32_t next = NO_ROW;
    for (;;) {
        size_t fetched = self->seen_count;
        uint32_t node = next;
        next = beam_expand(&self->ranker.beam, window);
        if (node != NO_ROW) {
            fetch_neighbours(self, layer, node);
        } else if (next == NO_ROW && self->scored_count == fetched) {
            return;
        }
        while (self->scored_count < fetched) {
            candidate near[BATCH];
            size_t count = score_batch(self, fetched, near);
            prefetch_links(layer, near, count);
            beam_merge(&self->ranker.beam, near, count);
        }
    }
}

void walker_descend(walker *self, uint32_t entry, unsigned level, size_t width) {
    walker_forget(self);
    beam_reset(&self->ranker.beam, width);
    walker_visit(self, entry);
    for (unsigned above = graph_height(&self->index->graph, entry); above > level; above--) {
        walker_walk(self, above, 1);
    }
}

/* All that are near enough join the frontier, and the admitted ones the beam too. */
static void sort_out(walker *self, const ann_filter *filter, candidate *near, size_t count) {
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(roster_record(&self->index->roster, candidate_row(near[i])));
    }
    prefetch_links(&self->index->graph.layers[0], near, count);
    for (size_t i = 0; i < count; i++) {
        candidate_heap_push(&self->frontier, near[i]);
    }
    size_t admitted = 0;
    for (size_t i = 0; i < count; i++) {
        near[admitted] = near[i];
        admitted += has_admitted_row(self->index, candidate_row(near[i]), filter);
    }
    beam_merge(&self->ranker.beam, near, admitted);
}

bool walker_walk_admitted(walker *self, const ann_filter *filter, size_t budget) {
    /* The descent dropped nodes for others that may not be admitted, so score them again. */
    beam_reset(&self->ranker.beam, self->ranker.beam.width);
    self->scored_count = 0;
    candidate_heap *frontier = &self->frontier;
    for (frontier->count = 0; self->scored_count <= budget;) {
        size_t fetched = self->seen_count;
        if (frontier->count > 0 && frontier->items[0] <= beam_bound(&self->ranker.beam)) {
            uint32_t node = candidate_row(candidate_heap_pop(frontier));
            fetch_neighbours(self, &self->index->graph.layers[0], node);
        } else if (self->scored_count == fetched) {
            return true;
        }
        while (self->scored_count < fetched) {
            candidate near[BATCH];
            sort_out(self, filter, near, score_batch(self, fetched, near));
        }
    }
    return false;
}
