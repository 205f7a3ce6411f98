/* Arithmetic on sizes. */
#ifndef COMMON_SIZES_H
#define COMMON_SIZES_H

#include <stddef.h>

static inline size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

static inline size_t larger(size_t left, size_t right) {
    return left > right ? left : right;
}

static inline size_t divide_up(size_t count, size_t unit) {
    return (count + unit - 1) / unit;
}

static inline size_t round_up(size_t count, size_t unit) {
    return divide_up(count, unit) * unit;
}

#endif
