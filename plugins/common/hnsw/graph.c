/* Allocates the layers, and reads and writes whole lists. */
#include "common/hnsw/graph.h"

void graph_init(graph *self, uint32_t degree) {
    /* With an even ratio, the codes of upper nodes would crowd into a few sets of each cache. */
    uint32_t ratio = degree | 1;
    for (uint64_t period = 1; period <= INT32_MAX; period *= ratio) {
        uint32_t links = period == 1 ? 2 * degree : degree;
        self->layers[self->layer_count++] = (graph_layer){
            .list_bytes = whole_lines(links * sizeof(graph_link)),
            .degree = links,
            .period = period,
        };
    }
    self->entry = NO_ROW;
    for (size_t i = 0; i < LOCK_COUNT; i++) {
        pthread_mutex_init(&self->locks[i], NULL);
    }
}

void graph_free(graph *self) {
    for (unsigned level = 0; level < self->layer_count; level++) {
        arena_free(&self->layers[level].lists);
    }
}

static size_t layer_bytes(const graph_layer *layer, size_t row_count) {
    return row_count / layer->period * layer->list_bytes;
}

bool graph_reserve(graph *self, size_t capacity) {
    for (unsigned level = 0; level < self->layer_count; level++) {
        graph_layer *layer = &self->layers[level];
        if (!arena_reserve(&layer->lists, layer_bytes(layer, capacity))) {
            return false;
        }
    }
    return true;
}

size_t graph_bytes(const graph *self, size_t row_count) {
    size_t bytes = 0;
    for (unsigned level = 0; level < self->layer_count; level++) {
        bytes += layer_bytes(&self->layers[level], row_count);
    }
    return bytes;
}

unsigned graph_height(const graph *self, uint32_t row) {
    unsigned height = 0;
    while (height + 1 < self->layer_count && (row + 1) % self->layers[height + 1].period == 0) {
        height++;
    }
    return height;
}

void graph_offer_entry(graph *self, uint32_t row) {
    uint32_t entry = self->entry;
    while ((entry == NO_ROW || graph_height(self, row) > graph_height(self, entry)) &&
           !atomic_compare_exchange_weak(&self->entry, &entry, row)) {
    }
}

size_t graph_read(const graph_layer *layer, uint32_t row, uint32_t *links) {
    const graph_link *list = graph_list(layer, row);
    size_t count = 0;
    while (count < layer->degree && (links[count] = graph_follow(list + count)) != NO_ROW) {
        count++;
    }
    return count;
}

void graph_write(const graph_layer *layer, uint32_t row, const uint32_t *links, size_t count) {
    graph_link *list = graph_list(layer, row);
    for (size_t i = 0, degree = layer->degree; i < degree; i++) {
        atomic_store_explicit(list + i, i < count ? links[i] + 1 : 0, memory_order_relaxed);
    }
}
