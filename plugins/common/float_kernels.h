/* Arithmetic on vectors of floats, and their conversion to and from bytes. */
#ifndef COMMON_FLOAT_KERNELS_H
#define COMMON_FLOAT_KERNELS_H

#include <math.h>

#include "common/isa.h"

/* Thousands of its squares still add up to a finite float. */
#define FLOAT_LIMIT 0x1p50F
/* Its reciprocal is finite. */
#define SMALLEST_SCALE 0x1p-100F

enum { CHEAPEST_COUNT = 16 };

typedef struct {
    /* For these two, `count` is a multiple of 16. */
    float (*squared_distance)(const float *left, const float *right, size_t count);
    float (*product)(const float *left, const float *right, size_t count);
    /* Summed in float64, so that no input overflows. */
    double (*squared_length)(const float *values, size_t count);
    /* values * factor - shift in float64, then rounded and held within FLOAT_LIMIT. */
    void (*transform)(const float *values, double factor, const double *shift, size_t count,
                      float *results);
    float (*largest_deviation)(const float *values, const float *centre, size_t count);
    /* Rounds (values - centre) * factor, which is at most 128 in size, to signed bytes. Returns
     * whether code + centre equals the values. */
    bool (*quantize)(const float *values, const float *centre, float factor, size_t count,
                     uint8_t *code);
    /* code * scale + centre. */
    void (*restore)(const uint8_t *code, bool is_signed, float scale, const float *centre,
                    size_t count, float *values);
    /* code * scale + correction * step + centre, for signed bytes. */
    void (*restore_corrected)(const uint8_t *code, float scale, const uint8_t *correction,
                              float step, const float *centre, size_t count, float *values);
    /* values += code * scale, for a signed code. */
    void (*add_code)(const uint8_t *code, float scale, size_t count, float *values);
    /* The least of costs - gains among the places that leave each remainder by CHEAPEST_COUNT, and
     * where it is. `count` is a multiple of that. */
    void (*find_cheapest)(const float *costs, const float *gains, size_t count, float *least,
                          uint32_t *places);
    /* sums * factor * scales. */
    void (*scale_sums)(const int32_t *sums, float factor, const float *scales, size_t count,
                       float *results);
    /* totals += values * factor. */
    void (*add_scaled)(const float *values, float factor, size_t count, float *totals);
} float_kernels;

ISA_DECLARE(float_kernels, float_kernels);

/* Makes it a unit vector, or zero if it is no longer than `least`. */
static inline void floats_normalize(const float_kernels *floats, float *values, size_t count,
                                    float least) {
    double length = sqrt(floats->squared_length(values, count));
    float factor = length > least ? (float)(1 / length) : 0;
    for (size_t i = 0; i < count; i++) {
        values[i] *= factor;
    }
}

#endif
