/* Finds the limit by bisection, as counting is vectorised and never mispredicted. */
#include "exact/ceilings.h"

/* Maps the bits of floats to integers in the same order, and back. */
static int32_t flip(int32_t bits) {
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

static int32_t rank_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return flip(bits);
}

static float value_of(int64_t rank) {
    int32_t bits = flip((int32_t)rank);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static size_t count_within(const ceiling_pool *pool, float limit) {
    uint32_t count = 0;
    for (size_t i = 0; i < pool->count; i++) {
        count += pool->values[i] <= limit;
    }
    return count;
}

/* At least k values are within the result, and at most k + k / 32 are below it. */
static float find_limit(const ceiling_pool *pool) {
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    for (size_t i = 0; i < pool->count; i++) {
        int32_t rank = rank_of(pool->values[i]);
        least = rank < least ? rank : least;
        greatest = rank > greatest ? rank : greatest;
    }
    int64_t low = least, high = greatest;
    for (size_t within_high = pool->count; low < high && within_high > pool->k + pool->k / 32;) {
        int64_t middle = low + (high - low) / 2;
        size_t within = count_within(pool, value_of(middle));
        low = within < pool->k ? middle + 1 : low;
        high = within < pool->k ? high : middle;
        within_high = within < pool->k ? within_high : within;
    }
    return value_of(high);
}

static void tighten(ceiling_pool *pool) {
    if (pool->count < pool->k) {
        return;
    }
    float limit = find_limit(pool);
    size_t kept = 0;
    for (size_t i = 0; i < pool->count; i++) {
        float value = pool->values[i];
        pool->values[kept] = value;
        kept += value < limit;
    }
    /* There may be many at the limit itself: only enough to make k come back. */
    for (; kept < pool->k; kept++) {
        pool->values[kept] = limit;
    }
    pool->count = kept;
    pool->limit = limit < pool->limit ? limit : pool->limit;
}

const tighten_kernel ISA_NAME(ceilings_tighten) = tighten;
