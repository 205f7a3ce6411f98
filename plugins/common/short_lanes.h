/* What short_kernels.simd.c needs of each instruction set:
 *
 *   ROW_STEP, BYTE_STEP   the layout of a line that suits its look-ups
 *   sum_entries           the sum of each row's entries, in vectors of LANES rows
 *   keep_below            appends the lanes of a vector that are below a bound
 *   pick_words            looks up 16 floats in a table of 16 */
#ifndef COMMON_SHORT_LANES_H
#define COMMON_SHORT_LANES_H

#include "common/short_kernels.h"
#include "common/vector.h"

enum { HALF_LINE_ENTRIES = LINE_BYTES * GROUP_WORDS, LINE_ENTRIES = 2 * HALF_LINE_ENTRIES };

#if ISA_IS_AVX512
#include <immintrin.h>

enum { ROW_STEP = LINE_BYTES, BYTE_STEP = 1 };

/* A row is a 32-bit lane. One permutation looks up four groups, and VNNI adds them up. */
INLINE void sum_entries(const uint8_t *codes, const uint8_t *entries, size_t lines, ints *sums) {
    const __m512i nibble = _mm512_set1_epi8(15), ones = _mm512_set1_epi8(1);
    const __m512i groups = _mm512_set1_epi32(0x30201000);
    __m512i low = _mm512_setzero_si512(), high = low;
    for (size_t line = 0; line < lines; line++, codes += CACHE_LINE, entries += LINE_ENTRIES) {
        __m512i bytes = _mm512_load_si512(codes);
        __m512i first = _mm512_permutexvar_epi8((bytes & nibble) | groups, *(__m512i *)entries);
        __m512i second = _mm512_permutexvar_epi8((_mm512_srli_epi16(bytes, 4) & nibble) | groups,
                                                 *(__m512i *)(entries + HALF_LINE_ENTRIES));
        __asm__("vpdpbusd %2, %1, %0" : "+v"(low) : "v"(first), "v"(ones));
        __asm__("vpdpbusd %2, %1, %0" : "+v"(high) : "v"(second), "v"(ones));
    }
    sums[0] = (ints)_mm512_add_epi32(low, high);
}

INLINE size_t keep_below(floats values, const uint32_t *labels, float bound, float *estimates,
                         uint32_t *found) {
    __mmask16 below = _mm512_cmp_ps_mask(values, _mm512_set1_ps(bound), _CMP_LT_OQ);
    _mm512_storeu_ps(estimates, _mm512_maskz_compress_ps(below, values));
    _mm512_storeu_si512(found, _mm512_maskz_compress_epi32(below, _mm512_loadu_si512(labels)));
    return __builtin_popcount(below);
}

INLINE void pick_words(const float *words, const int32_t *codes, float *picked) {
    _mm512_storeu_ps(picked,
                     _mm512_permutexvar_ps(_mm512_loadu_si512(codes), _mm512_loadu_ps(words)));
}

#else

enum { ROW_STEP = 1, BYTE_STEP = BLOCK_ROWS };

INLINE void pick_words(const float *words, const int32_t *codes, float *picked) {
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        picked[row] = words[codes[row]];
    }
}

#if ISA_IS_AVX2
#include <immintrin.h>

typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));

INLINE ints add_halves(pairs sums) {
    return (ints)_mm256_cvtepu16_epi32(_mm256_castsi256_si128((__m256i)sums)) +
           (ints)_mm256_cvtepu16_epi32(_mm256_extracti128_si256((__m256i)sums, 1));
}

/* Two rows share 16 bits. The odd rows are also summed alone, and taken out of the whole. */
INLINE void sum_entries(const uint8_t *codes, const uint8_t *entries, size_t lines, ints *sums) {
    pairs both = {0}, odd = {0};
    for (size_t line = 0; line < lines; line++, codes += CACHE_LINE, entries += LINE_ENTRIES) {
#pragma GCC unroll 4
        for (size_t part = 0; part < 4; part++) {
            pairs bytes = ((const pairs *)codes)[part % 2] >> (part < 2 ? 0 : 4) & 0x0F0F;
            pairs found =
                (pairs)_mm256_shuffle_epi8(((const __m256i *)entries)[part], (__m256i)bytes);
            both += found;
            odd += found >> 8;
        }
    }
    __m256i even_rows = (__m256i)add_halves(both - (odd << 8)), odd_rows = (__m256i)add_halves(odd);
    __m256i low = _mm256_unpacklo_epi32(even_rows, odd_rows);
    __m256i high = _mm256_unpackhi_epi32(even_rows, odd_rows);
    sums[0] = (ints)_mm256_permute2x128_si256(low, high, 0x20);
    sums[1] = (ints)_mm256_permute2x128_si256(low, high, 0x31);
}

INLINE size_t keep_below(floats values, const uint32_t *labels, float bound, float *estimates,
                         uint32_t *found) {
    unsigned below = _mm256_movemask_ps((__m256)(values < bound));
    uint64_t places = _pext_u64(0x0706050403020100, _pdep_u64(below, 0x0101010101010101) * 0xFF);
    __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)places));
    _mm256_storeu_ps(estimates, _mm256_permutevar8x32_ps(values, order));
    _mm256_storeu_si256((__m256i *)found,
                        _mm256_permutevar8x32_epi32(_mm256_loadu_si256((__m256i *)labels), order));
    return __builtin_popcount(below);
}

#else

#if ISA_IS_NEON
#include <arm_neon.h>

INLINE void sum_entries(const uint8_t *codes, const uint8_t *entries, size_t lines, ints *sums) {
    uint16x8_t totals[2][2] = {0};
    for (size_t line = 0; line < lines; line++, codes += CACHE_LINE, entries += LINE_ENTRIES) {
#pragma GCC unroll 4
        for (size_t byte = 0; byte < LINE_BYTES; byte++) {
            uint8x16_t bytes = vld1q_u8(codes + byte * BYTE_STEP);
            const uint8_t *group = entries + byte * GROUP_WORDS;
            uint8x16_t low = vqtbl1q_u8(vld1q_u8(group), bytes & 15);
            uint8x16_t high = vqtbl1q_u8(vld1q_u8(group + HALF_LINE_ENTRIES), bytes >> 4);
            totals[byte % 2][0] += vaddl_u8(vget_low_u8(low), vget_low_u8(high));
            totals[byte % 2][1] += vaddl_high_u8(low, high);
        }
    }
    for (size_t half = 0; half < 2; half++) {
        uint16x8_t first = totals[0][half], second = totals[1][half];
        sums[2 * half] = (ints)vaddl_u16(vget_low_u16(first), vget_low_u16(second));
        sums[2 * half + 1] = (ints)vaddl_high_u16(first, second);
    }
}

#else

INLINE void sum_entries(const uint8_t *codes, const uint8_t *entries, size_t lines, ints *sums) {
    int32_t totals[BLOCK_ROWS] = {0};
    for (size_t byte = 0; byte < lines * LINE_BYTES; byte++, codes += BYTE_STEP) {
        const uint8_t *group =
            entries + byte / LINE_BYTES * LINE_ENTRIES + byte % LINE_BYTES * GROUP_WORDS;
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            totals[row] += group[codes[row] & 15] + group[HALF_LINE_ENTRIES + (codes[row] >> 4)];
        }
    }
    memcpy(sums, totals, sizeof totals);
}

#endif

INLINE size_t keep_below(floats values, const uint32_t *labels, float bound, float *estimates,
                         uint32_t *found) {
    size_t count = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        estimates[count] = values[lane];
        found[count] = labels[lane];
        count += values[lane] < bound;
    }
    return count;
}

#endif
#endif

#endif
