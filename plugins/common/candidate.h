/* A distance and a row packed in one integer that sorts by distance, and a heap of them. */
#ifndef COMMON_CANDIDATE_H
#define COMMON_CANDIDATE_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* From the top: 32 bits of distance, 31 of row, and one that a beam uses as a mark. */
typedef uint64_t candidate;

#define NO_CANDIDATE UINT64_MAX
#define NO_ROW UINT32_MAX

static inline candidate candidate_make(float distance, uint32_t row) {
    uint32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    bits ^= -(bits >> 31) | 0x80000000U;
    return (uint64_t)bits << 32 | row << 1;
}

static inline float candidate_distance(candidate self) {
    uint32_t bits = self >> 32;
    bits ^= ((bits >> 31) - 1) | 0x80000000U;
    float distance;
    memcpy(&distance, &bits, sizeof distance);
    return distance;
}

static inline uint32_t candidate_row(candidate self) {
    return (uint32_t)self >> 1;
}

static inline int candidate_compare(const void *left, const void *right) {
    candidate a = *(const candidate *)left, b = *(const candidate *)right;
    return (a > b) - (a < b);
}

static inline void candidates_sort(candidate *items, size_t count) {
    qsort(items, count, sizeof *items, candidate_compare);
}

/* The nearest comes out first. The owner provides room for all that it pushes. */
typedef struct {
    candidate *items;
    size_t count;
} candidate_heap;

static inline void candidate_heap_raise(candidate_heap *heap, size_t hole, candidate item) {
    for (; hole > 0 && heap->items[(hole - 1) / 2] > item; hole = (hole - 1) / 2) {
        heap->items[hole] = heap->items[(hole - 1) / 2];
    }
    heap->items[hole] = item;
}

static inline void candidate_heap_push(candidate_heap *heap, candidate item) {
    candidate_heap_raise(heap, heap->count++, item);
}

/* The hole sinks to a leaf first, which takes no branch that depends on the items. */
static inline candidate candidate_heap_pop(candidate_heap *heap) {
    candidate *items = heap->items;
    candidate nearest = items[0];
    size_t count = --heap->count;
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += items[child + 1] < items[child];
        items[hole] = items[child];
    }
    candidate_heap_raise(heap, hole, items[count]);
    return nearest;
}

#endif
