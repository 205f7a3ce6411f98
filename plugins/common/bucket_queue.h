/* A queue of rows by rough distance, in which a push and a pop take a few instructions.
 *
 * A bucket is the top of a float's bits, so it spans under 1% of any distance. */
#ifndef COMMON_BUCKET_QUEUE_H
#define COMMON_BUCKET_QUEUE_H

#include "common/arena.h"
#include "common/candidate.h"

enum { BUCKET_COUNT = 1 << 16, BUCKETS_PER_WORD = 64 };

typedef struct {
    uint32_t row, next;
} bucket_entry;

typedef struct {
    uint64_t filled[BUCKET_COUNT / BUCKETS_PER_WORD];
    uint32_t heads[BUCKET_COUNT]; /* Of the filled buckets */
    bucket_entry entries[];       /* Entry 0 ends a chain */
} buckets;

/* Starts as all zero. */
typedef struct {
    arena memory;
    uint32_t count, lowest_word;
} bucket_queue;

/* Makes room for this many pushes after each start. Returns false if memory is short. */
static inline bool bucket_queue_reserve(bucket_queue *self, size_t pushes) {
    return pushes < UINT32_MAX &&
           arena_reserve(&self->memory, sizeof(buckets) + (pushes + 1) * sizeof(bucket_entry));
}

static inline void bucket_queue_free(bucket_queue *self) {
    arena_free(&self->memory);
}

static inline uint32_t bucket_of(float distance) {
    return candidate_make(distance, 0) >> 48;
}

/* An empty queue in the same memory. As a local variable, its fields can stay in registers. */
static inline bucket_queue bucket_queue_start(const bucket_queue *self) {
    buckets *all = self->memory.data;
    memset(all->filled, 0, sizeof all->filled);
    return (bucket_queue){self->memory, 0, BUCKET_COUNT / BUCKETS_PER_WORD};
}

static inline void bucket_queue_push(bucket_queue *self, float distance, uint32_t row) {
    buckets *all = self->memory.data;
    uint32_t bucket = bucket_of(distance);
    uint32_t word = bucket / BUCKETS_PER_WORD;
    uint64_t filled = all->filled[word];
    uint32_t is_filled = filled >> bucket % BUCKETS_PER_WORD & 1;
    all->entries[++self->count] = (bucket_entry){row, all->heads[bucket] & -is_filled};
    all->heads[bucket] = self->count;
    all->filled[word] = filled | (uint64_t)1 << bucket % BUCKETS_PER_WORD;
    self->lowest_word = word < self->lowest_word ? word : self->lowest_word;
}

/* Takes a row from the lowest bucket, unless that is above the bound's: then it gives NO_ROW. */
static inline uint32_t bucket_queue_pop(bucket_queue *self, float bound) {
    buckets *all = self->memory.data;
    uint32_t highest = bucket_of(bound);
    for (; self->lowest_word <= highest / BUCKETS_PER_WORD; self->lowest_word++) {
        uint64_t *filled = &all->filled[self->lowest_word];
        if (*filled) {
            uint32_t bucket = self->lowest_word * BUCKETS_PER_WORD + __builtin_ctzll(*filled);
            if (bucket > highest) {
                break;
            }
            bucket_entry entry = all->entries[all->heads[bucket]];
            all->heads[bucket] = entry.next;
            *filled &= *filled - (entry.next == 0);
            return entry.row;
        }
    }
    return NO_ROW;
}

#endif
