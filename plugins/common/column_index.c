/* A sorted array with a tail, merged from the back. */
#include "common/column_index.h"

#include <stdlib.h>
#include <string.h>

typedef struct __attribute__((packed, aligned(4))) {
    int64_t value;
    uint32_t row;
} entry;

bool column_index_reserve(column_index *self, size_t count) {
    return arena_reserve(&self->entries, count * sizeof(entry));
}

void column_index_free(column_index *self) {
    arena_free(&self->entries);
}

size_t column_index_bytes(const column_index *self) {
    return self->count * sizeof(entry);
}

void column_index_add(column_index *self, int64_t value, uint32_t row) {
    ((entry *)self->entries.data)[self->count++] = (entry){value, row};
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->value != b->value) {
        return a->value < b->value ? -1 : 1;
    }
    return (a->row > b->row) - (a->row < b->row);
}

/* Without memory for a copy, the tail stays a tail, which is slower but right. */
static void merge_tail(column_index *self) {
    entry *entries = self->entries.data;
    size_t head = self->sorted_count;
    size_t rest = self->count - head;
    entry *tail = rest > 0 ? malloc(rest * sizeof *tail) : NULL;
    if (!tail) {
        return;
    }
    memcpy(tail, entries + head, rest * sizeof *tail);
    qsort(tail, rest, sizeof *tail, compare_entries);
    for (size_t place = self->count; rest > 0;) {
        bool from_head = head > 0 && compare_entries(&entries[head - 1], &tail[rest - 1]) > 0;
        entries[--place] = from_head ? entries[--head] : tail[--rest];
    }
    free(tail);
    self->sorted_count = self->count;
}

void column_index_tidy(column_index *self, row_test keeps, const void *context) {
    entry *entries = self->entries.data;
    size_t kept = 0, sorted = 0;
    for (size_t place = 0; place < self->count; place++) {
        if (keeps(context, entries[place].row)) {
            entries[kept++] = entries[place];
            sorted += place < self->sorted_count;
        }
    }
    self->count = kept;
    self->sorted_count = sorted;
    merge_tail(self);
}

static size_t count_sorted(const column_index *self, int64_t below) {
    const entry *entries = self->entries.data;
    size_t low = 0;
    for (size_t high = self->sorted_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].value < below) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

size_t column_index_estimate(const column_index *self, int64_t below) {
    return self->sorted_count ? count_sorted(self, below) * self->count / self->sorted_count : 0;
}

size_t column_index_list(const column_index *self, int64_t below, uint32_t *rows) {
    const entry *entries = self->entries.data;
    size_t count = count_sorted(self, below);
    for (size_t place = 0; place < count; place++) {
        rows[place] = entries[place].row;
    }
    for (size_t place = self->sorted_count; place < self->count; place++) {
        if (entries[place].value < below) {
            rows[count++] = entries[place].row;
        }
    }
    return count;
}
