/* The clocks behind every measurement. */
#ifndef ANNB_BASE_CLOCK_H
#define ANNB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define ANNB_NANOSECONDS 1000000000ULL

static inline uint64_t annb_clock_read(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * ANNB_NANOSECONDS + (uint64_t)time.tv_nsec;
}

/* Monotonic nanoseconds. */
static inline uint64_t annb_clock_now(void) {
    return annb_clock_read(CLOCK_MONOTONIC);
}

static inline double annb_clock_seconds(uint64_t nanoseconds) {
    return (double)nanoseconds / 1e9;
}

/* Monotonic seconds, for deadlines, which may be infinite. */
static inline double annb_clock_time(void) {
    return annb_clock_seconds(annb_clock_now());
}

static inline double annb_clock_since(uint64_t start) {
    return annb_clock_seconds(annb_clock_now() - start);
}

#endif
