/* What byte_matrix.simd.c needs of each instruction set.
 *
 * A tile is TILE_VECTORS vectors of LANES rows by TILE_QUERIES queries, sized so that its sums stay
 * in registers. `accumulate` adds one step's products, with rows that are ROW_EXCESS too large. */
#ifndef COMMON_BYTE_MATRIX_LANES_H
#define COMMON_BYTE_MATRIX_LANES_H

#include <stdint.h>
#include <string.h>

#if ISA_IS_AVX512
#include <immintrin.h>

enum { LANES = 16, TILE_VECTORS = 4, TILE_QUERIES = 6, ROW_EXCESS = 128, STEP_WORDS = 1 };
typedef int32_t sum_vector __attribute__((vector_size(64)));
typedef __m512i row_vector;

static inline row_vector load_rows(const uint8_t *bytes) {
    return _mm512_loadu_si512(bytes);
}

/* With the intrinsic, GCC 12 copies every sum to another register and back. */
static inline sum_vector accumulate(sum_vector sum, row_vector rows, const int32_t *query) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(_mm512_set1_epi32(*query)));
    return sum;
}

#elif ISA_IS_NEON
#include <arm_neon.h>

enum { LANES = 4, TILE_VECTORS = 4, TILE_QUERIES = 4, ROW_EXCESS = 0, STEP_WORDS = 1 };
typedef int32x4_t sum_vector;
typedef int8x16_t row_vector;

static inline row_vector load_rows(const uint8_t *bytes) {
    return vreinterpretq_s8_u8(veorq_u8(vld1q_u8(bytes), vdupq_n_u8(0x80)));
}

static inline sum_vector accumulate(sum_vector sum, row_vector rows, const int32_t *query) {
    return vdotq_s32(sum, rows, vreinterpretq_s8_s32(vld1q_dup_s32(query)));
}

#else
/* AVX2's byte product saturates, so these sets widen the even and the odd bytes to 16 bits. */
enum { TILE_VECTORS = 2, TILE_QUERIES = 4, ROW_EXCESS = 128, STEP_WORDS = 2 };

#if ISA_IS_AVX2
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

typedef int32_t sum_vector __attribute__((vector_size(sizeof(int32_t) * LANES)));
typedef uint16_t half_vector __attribute__((vector_size(sizeof(sum_vector))));
typedef struct {
    half_vector even, odd;
} row_vector;

/* Multiplies signed 16-bit halves, and adds the two products of each lane. */
#if ISA_IS_AVX2
#include <immintrin.h>
static inline sum_vector multiply_halves(half_vector rows, int32_t query) {
    return (sum_vector)_mm256_madd_epi16((__m256i)rows, _mm256_set1_epi32(query));
}
#elif defined(__SSE2__)
#include <emmintrin.h>
static inline sum_vector multiply_halves(half_vector rows, int32_t query) {
    return (sum_vector)_mm_madd_epi16((__m128i)rows, _mm_set1_epi32(query));
}
#else
static inline sum_vector multiply_halves(half_vector rows, int32_t query) {
    return ((sum_vector)rows & 0xFFFF) * (int16_t)query + ((sum_vector)rows >> 16) * (query >> 16);
}
#endif

static inline row_vector load_rows(const uint8_t *bytes) {
    half_vector pairs;
    memcpy(&pairs, bytes, sizeof pairs);
    return (row_vector){pairs & 0xFF, pairs >> 8};
}

static inline sum_vector accumulate(sum_vector sum, row_vector rows, const int32_t *query) {
    return sum + (multiply_halves(rows.even, query[0]) + multiply_halves(rows.odd, query[1]));
}

#endif

#endif
