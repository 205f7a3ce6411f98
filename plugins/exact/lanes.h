/* What the kernels need of each instruction set.
 *
 * `not_below` gives a bit for each lane, which is set for NaN too. The ZIP lists interleave the low
 * or the high halves of two vectors of doubles. */
#ifndef EXACT_LANES_H
#define EXACT_LANES_H

#include <stdint.h>

#if ISA_IS_AVX512
#include <immintrin.h>

#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
typedef __m512 float_vector;

static inline float_vector multiply_add(float_vector left, float_vector right, float_vector sum) {
    return _mm512_fmadd_ps(left, right, sum);
}

static inline uint64_t not_below(float_vector values, float_vector limits) {
    return _mm512_cmp_ps_mask(values, limits, _CMP_NLT_UQ);
}

#elif ISA_IS_AVX2
#include <immintrin.h>

#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
typedef __m256 float_vector;

static inline float_vector multiply_add(float_vector left, float_vector right, float_vector sum) {
    return _mm256_fmadd_ps(left, right, sum);
}

static inline uint64_t not_below(float_vector values, float_vector limits) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(values, limits, _CMP_NLT_UQ));
}

#else

#define ZIP_LOW 0, 2
#define ZIP_HIGH 1, 3
typedef float float_vector __attribute__((vector_size(16)));

static inline float_vector multiply_add(float_vector left, float_vector right, float_vector sum) {
    return left * right + sum;
}

static inline uint64_t not_below(float_vector values, float_vector limits) {
    typedef int32_t bit_vector __attribute__((vector_size(16)));
    bit_vector bits = ~(bit_vector)(values < limits) & (bit_vector){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

#endif

typedef double double_vector __attribute__((vector_size(sizeof(float_vector))));

enum { DOUBLE_LANES = sizeof(double_vector) / sizeof(double) };

#endif
