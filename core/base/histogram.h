/* Counts of latencies in fixed memory, in buckets that are at most 1/128 of their value wide. */
#ifndef ANNB_BASE_HISTOGRAM_H
#define ANNB_BASE_HISTOGRAM_H

#include <stdint.h>

enum { ANNB_HISTOGRAM_BITS = 7, ANNB_HISTOGRAM_BUCKETS = 58 << ANNB_HISTOGRAM_BITS };

typedef struct {
    uint64_t counts[ANNB_HISTOGRAM_BUCKETS];
} annb_histogram;

static inline void annb_histogram_add(annb_histogram *histogram, uint64_t nanoseconds) {
    unsigned top_bit = 63 - __builtin_clzll(nanoseconds | 1U << ANNB_HISTOGRAM_BITS);
    uint64_t shift = top_bit - ANNB_HISTOGRAM_BITS;
    histogram->counts[(shift << ANNB_HISTOGRAM_BITS) + (nanoseconds >> shift)]++;
}

/* The largest latency that falls in a bucket, so that rounding never flatters. */
static inline uint64_t annb_histogram_ceiling(uint64_t bucket) {
    uint64_t octave = bucket >> ANNB_HISTOGRAM_BITS;
    uint64_t shift = octave ? octave - 1 : 0;
    return ((bucket - (shift << ANNB_HISTOGRAM_BITS) + 1) << shift) - 1;
}

#endif
