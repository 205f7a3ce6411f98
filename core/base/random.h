/* Seeded random numbers (SplitMix64) that are the same on every machine and in every release. */
#ifndef ANNB_BASE_RANDOM_H
#define ANNB_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t annb_random_next(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
    return bits ^ (bits >> 31);
}

/* In [0, bound). */
static inline uint64_t annb_random_below(uint64_t *state, uint64_t bound) {
    return (uint64_t)(((unsigned __int128)annb_random_next(state) * bound) >> 64);
}

/* Fills `order` with 0 to count - 1, shuffled. */
static inline int64_t *annb_random_order(uint64_t state, int64_t *order, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        uint64_t other = annb_random_below(&state, i + 1);
        order[i] = other < i ? order[other] : 0;
        order[other] = (int64_t)i;
    }
    return order;
}

/* In [0, 1). */
static inline double annb_random_real(uint64_t *state) {
    return (double)(annb_random_next(state) >> 11) * 0x1p-53;
}

#endif
