/* Seeded pseudo-random numbers, so that builds can be repeated. `state` starts as any seed. */
#ifndef COMMON_RANDOM_H
#define COMMON_RANDOM_H

#include <stdint.h>

/* `limit` is at most 2^32. */
static inline uint32_t random_below(uint64_t *state, uint64_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 32) * limit >> 32;
}

#endif
