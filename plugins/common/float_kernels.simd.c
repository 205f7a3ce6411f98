/* Loops that the compiler vectorises for each instruction set. Without fast-math it may not
 * reorder a sum or a comparison of floats, so sums have explicit lanes and sizes are compared as
 * integers. */
#include "common/float_kernels.h"

#include <math.h>

#include "common/vector.h"

enum { BLOCK = 16, MAGNITUDE = INT32_MAX };

static inline float sum_lanes(floats sums) {
#pragma GCC unroll 4
    for (size_t half = LANES / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < half; lane++) {
            sums[lane] += sums[lane + half];
        }
    }
    return sums[0];
}

static inline float sum_terms(bool of_differences, const float *left, const float *right,
                              size_t count) {
    floats sums[BLOCK / LANES] = {0};
    for (size_t i = 0; i < count; i += BLOCK) {
        for (size_t part = 0; part < BLOCK / LANES; part++) {
            floats a = ((const floats *)(left + i))[part];
            floats b = ((const floats *)(right + i))[part];
            sums[part] += of_differences ? (a - b) * (a - b) : a * b;
        }
    }
    for (size_t part = 1; part < BLOCK / LANES; part++) {
        sums[0] += sums[part];
    }
    return sum_lanes(sums[0]);
}

static float squared_distance(const float *left, const float *right, size_t count) {
    return sum_terms(true, left, right, count);
}

static float product(const float *left, const float *right, size_t count) {
    return sum_terms(false, left, right, count);
}

static double squared_length(const float *values, size_t count) {
    double sums[BLOCK] = {0};
    size_t whole = count / BLOCK * BLOCK;
    for (size_t i = 0; i < whole; i += BLOCK) {
        for (size_t lane = 0; lane < BLOCK; lane++) {
            sums[lane] += (double)values[i + lane] * values[i + lane];
        }
    }
    double total = 0;
    for (size_t lane = 0; lane < BLOCK; lane++) {
        double rest = whole + lane < count ? values[whole + lane] : 0;
        total += sums[lane] + rest * rest;
    }
    return total;
}

static void transform(const float *values, double factor, const double *shift, size_t count,
                      float *results) {
    int32_t limit = (pun){FLOAT_LIMIT}.bits;
    for (size_t i = 0; i < count; i++) {
        int32_t bits = (pun){(float)(values[i] * factor - shift[i])}.bits;
        int32_t size = bits & MAGNITUDE;
        results[i] = (pun){.bits = (bits ^ size) | (size < limit ? size : limit)}.real;
    }
}

static float largest_deviation(const float *values, const float *centre, size_t count) {
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t size = (pun){values[i] - centre[i]}.bits & MAGNITUDE;
        largest = size > largest ? size : largest;
    }
    return (pun){.bits = largest}.real;
}

static bool quantize(const float *restrict values, const float *restrict centre, float factor,
                     size_t count, uint8_t *restrict code) {
    int32_t differs = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits = (pun){(values[i] - centre[i]) * factor + ROUNDER}.bits;
        code[i] = (uint8_t)bits;
        differs |= (float)(int8_t)bits + centre[i] != values[i];
    }
    return !differs;
}

static void restore(const uint8_t *restrict code, bool is_signed, float scale,
                    const float *restrict centre, size_t count, float *restrict values) {
    int32_t sign = is_signed ? 0x80 : 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)((code[i] ^ sign) - sign) * scale + centre[i];
    }
}

static void restore_corrected(const uint8_t *restrict code, float scale,
                              const uint8_t *restrict correction, float step,
                              const float *restrict centre, size_t count, float *restrict values) {
    for (size_t i = 0; i < count; i++) {
        values[i] =
            ((float)(int8_t)code[i] * scale + (float)(int8_t)correction[i] * step) + centre[i];
    }
}

static void add_code(const uint8_t *restrict code, float scale, size_t count,
                     float *restrict values) {
    for (size_t i = 0; i < count; i++) {
        values[i] += (float)(int8_t)code[i] * scale;
    }
}

static void find_cheapest(const float *costs, const float *gains, size_t count, float *least,
                          uint32_t *places) {
    for (size_t first = 0; first < CHEAPEST_COUNT; first += LANES) {
        floats lowest = (floats){0} + INFINITY;
        ints starts = {0};
        for (size_t i = first; i < count; i += CHEAPEST_COUNT) {
            floats net = *(const floats *)(costs + i) - *(const floats *)(gains + i);
            ints is_less = net < lowest;
            lowest = (floats)select_lanes(is_less, (ints)net, (ints)lowest);
            starts = select_lanes(is_less, (ints){0} + (int32_t)i, starts);
        }
        for (size_t lane = 0; lane < LANES; lane++) {
            least[first + lane] = lowest[lane];
            places[first + lane] = starts[lane] + lane;
        }
    }
}

static void scale_sums(const int32_t *restrict sums, float factor, const float *restrict scales,
                       size_t count, float *restrict results) {
    for (size_t i = 0; i < count; i++) {
        results[i] = (float)sums[i] * factor * scales[i];
    }
}

static void add_scaled(const float *restrict values, float factor, size_t count,
                       float *restrict totals) {
    for (size_t i = 0; i < count; i++) {
        totals[i] += values[i] * factor;
    }
}

const float_kernels ISA_NAME(float_kernels) = {
    .squared_distance = squared_distance,
    .product = product,
    .squared_length = squared_length,
    .transform = transform,
    .largest_deviation = largest_deviation,
    .quantize = quantize,
    .restore = restore,
    .restore_corrected = restore_corrected,
    .add_code = add_code,
    .find_cheapest = find_cheapest,
    .scale_sums = scale_sums,
    .add_scaled = add_scaled,
};
