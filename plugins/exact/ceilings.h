/* Tracks a limit that at least k upper bounds do not exceed.
 *
 * A heap would give the k-th least after every row, at ten times the cost. Here bounds pile up, and
 * the limit falls in steps to about the k-th least. */
#ifndef EXACT_CEILINGS_H
#define EXACT_CEILINGS_H

#include "common/arena.h"
#include "common/isa.h"
#include "common/sizes.h"

typedef struct ceiling_pool ceiling_pool;

/* Lowers the limit, if there are k bounds, and frees some room. */
typedef void (*tighten_kernel)(ceiling_pool *pool);

ISA_DECLARE(tighten_kernel, ceilings_tighten);

/* Starts empty, with an infinite limit and a room of ceilings_room(k). The owner may lower the
 * limit. */
struct ceiling_pool {
    float limit;
    size_t k, count, room;
    float *values;
    tighten_kernel tighten;
};

static inline size_t ceilings_room(size_t k) {
    return round_up(k + k / 3 + 1, CACHE_LINE / sizeof(float));
}

static inline void ceilings_add(ceiling_pool *pool, float upper) {
    pool->values[pool->count] = upper;
    pool->count += upper < pool->limit;
    if (pool->count == pool->room) {
        pool->tighten(pool);
    }
}

#endif
