/* A binary heap of neighbours. */
#include "exact/ranking.h"

#include <stdbool.h>

/* Without branches, which would be mispredicted half of the time. */
static bool precedes(neighbour left, neighbour right) {
    return (left.distance < right.distance) |
           ((left.distance == right.distance) & (left.id < right.id));
}

static void replace_worst(ranking *best, neighbour row) {
    neighbour *heap = best->heap;
    size_t hole = 0;
    for (size_t child = 1; child < best->count; child = 2 * hole + 1) {
        if (child + 1 < best->count) {
            child += precedes(heap[child], heap[child + 1]);
        }
        if (!precedes(row, heap[child])) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = row;
}

static void push(ranking *best, neighbour row) {
    size_t hole = best->count++;
    for (; hole > 0 && precedes(best->heap[(hole - 1) / 2], row); hole = (hole - 1) / 2) {
        best->heap[hole] = best->heap[(hole - 1) / 2];
    }
    best->heap[hole] = row;
}

void ranking_offer(ranking *best, neighbour row) {
    if (best->count < best->capacity) {
        push(best, row);
    } else if (precedes(row, best->heap[0])) {
        replace_worst(best, row);
    }
}

void ranking_drain(ranking *best, ann_id *ids) {
    while (best->count > 0) {
        ids[--best->count] = best->heap[0].id;
        replace_worst(best, best->heap[best->count]);
    }
}
