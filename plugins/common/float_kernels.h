/* Arithmetic on vectors of floats, and their conversion to and from bytes. */
#ifndef COMMON_FLOAT_KERNELS_H
#define COMMON_FLOAT_KERNELS_H

#include "common/isa.h"

/* Thousands of its squares still add up to a finite float. */
#define FLOAT_LIMIT 0x1p50F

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
} float_kernels;

ISA_DECLARE(float_kernels, float_kernels);

#endif
