/* Reads numbers of any element type as float64, without loss. Inline, so that it is vectorised for
 * each instruction set. */
#ifndef EXACT_WIDEN_H
#define EXACT_WIDEN_H

#include <ann/sdk.h>

/* Subnormal halves go through an integer: subnormal floats are slow, or flushed to zero. */
static inline float half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    union {
        float value;
        uint32_t bits;
    } result = {(float)(int32_t)magnitude * 0x1p-24F};
    uint32_t is_normal = -(uint32_t)(magnitude >= 0x400);
    uint32_t normal = (magnitude << 13) + ((127U - 15) << 23);
    result.bits = (normal & is_normal) | (result.bits & ~is_normal) | (half & 0x8000U) << 16;
    return result.value;
}

static inline __attribute__((always_inline)) double widen_one(uint32_t element, const void *row,
                                                              size_t position) {
    switch (element) {
    case ANN_F32:
        return ((const float *)row)[position];
    case ANN_F64:
        return ((const double *)row)[position];
    case ANN_F16:
        return half_to_float(((const uint16_t *)row)[position]);
    case ANN_I8:
        return ((const int8_t *)row)[position];
    default:
        return ((const uint8_t *)row)[position];
    }
}

static inline __attribute__((always_inline)) void
widen_as(uint32_t element, const void *row, size_t first, size_t count, double *restrict values) {
    for (size_t i = 0; i < count; i++) {
        values[i] = widen_one(element, row, first + i);
    }
}

/* Each branch gives the compiler a loop whose element type is a constant. */
static inline void widen(uint32_t element, const void *row, size_t first, size_t count,
                         double *restrict values) {
    if (element == ANN_F32) {
        widen_as(ANN_F32, row, first, count, values);
    } else if (element == ANN_F64) {
        widen_as(ANN_F64, row, first, count, values);
    } else if (element == ANN_F16) {
        widen_as(ANN_F16, row, first, count, values);
    } else if (element == ANN_I8) {
        widen_as(ANN_I8, row, first, count, values);
    } else {
        widen_as(ANN_U8, row, first, count, values);
    }
}

#endif
