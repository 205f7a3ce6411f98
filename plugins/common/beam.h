/* The nearest candidates seen so far, in order, each marked once a search has expanded it. */
#ifndef COMMON_BEAM_H
#define COMMON_BEAM_H

#include <stdbool.h>

#include "common/arena.h"
#include "common/candidate.h"
#include "common/isa.h"

enum { BEAM_BLOCK = CACHE_LINE / sizeof(candidate), BEAM_EXPANDED = 1 };

typedef struct beam beam;

typedef struct {
    /* Takes distinct, unmarked candidates, and drops the farthest when the beam is full. */
    void (*merge)(beam *self, const candidate *items, size_t count);
    /* The place of the first unmarked item, or a place at or past `count`. */
    size_t (*find_unexpanded)(beam *self);
} beam_kernels;

ISA_DECLARE(beam_kernels, beam_kernels);

struct beam {
    const beam_kernels *kernels;
    arena memory;
    candidate *items; /* After a block of zeros, and followed by NO_CANDIDATE */
    size_t width, count;
    size_t cursor; /* All items before it are marked */
};

beam beam_make(isa set);
void beam_free(beam *self);
bool beam_reserve(beam *self, size_t width);

/* Empties the beam. The width is at least 1, and was reserved. */
void beam_reset(beam *self, size_t width);
void beam_clear_marks(beam *self);

/* Only a candidate below this can enter. */
static inline candidate beam_bound(const beam *self) {
    return self->items[self->width - 1];
}

static inline void beam_merge(beam *self, const candidate *items, size_t count) {
    self->kernels->merge(self, items, count);
}

/* The first of `count` places whose item is not below this one, or else the last. */
static inline size_t beam_place(const candidate *items, size_t count, candidate item) {
    size_t place = 0;
    for (size_t span = count; span > 1; span -= span / 2) {
        place += items[place + span / 2 - 1] < item ? span / 2 : 0;
    }
    return place;
}

/* Of a beam without marks. */
static inline bool beam_holds(const beam *self, candidate item) {
    return self->items[beam_place(self->items, self->width, item)] == item;
}

/* Marks the nearest unmarked item among the first `window` and gives its row, or NO_ROW. */
static inline uint32_t beam_expand(beam *self, size_t window) {
    size_t place = self->kernels->find_unexpanded(self);
    if (place >= self->count || place >= window) {
        return NO_ROW;
    }
    self->items[place] |= BEAM_EXPANDED;
    return candidate_row(self->items[place]);
}

#endif
