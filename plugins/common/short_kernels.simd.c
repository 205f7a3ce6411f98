/* The loops over groups and blocks, around the look-ups of short_lanes.h. */
#include <math.h>

#include "common/float_kernels.h"
#include "common/short_lanes.h"

enum { PARTS = BLOCK_ROWS / LANES, ENTRY_EXCESS = 128 };

INLINE floats part_of(const float *values, size_t part) {
    return ((const floats *)values)[part];
}

static void assign(const lanes *rows, const lanes *words, size_t size, uint8_t *codes,
                   lanes *chosen) {
    int32_t nearest[BLOCK_ROWS];
    for (size_t part = 0; part < PARTS; part++) {
        floats distances[GROUP_WORDS] = {0};
        for (size_t axis = 0; axis < size; axis++) {
#pragma GCC unroll 16
            for (size_t word = 0; word < GROUP_WORDS; word++) {
                floats gap = part_of(rows[axis], part) - words[axis][word];
                distances[word] += gap * gap;
            }
        }
        /* The word's number rides in the lowest bits of its distance. */
        ints least = (ints){0} + INT32_MAX;
#pragma GCC unroll 16
        for (int word = 0; word < GROUP_WORDS; word++) {
            ints marked = ((ints)distances[word] & -GROUP_WORDS) | word;
            least = select_lanes(marked < least, marked, least);
        }
        ((ints *)nearest)[part] = least & (GROUP_WORDS - 1);
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        codes[row] = (uint8_t)nearest[row];
    }
    for (size_t axis = 0; axis < size; axis++) {
        pick_words(words[axis], nearest, chosen[axis]);
    }
}

/* Returns the largest size of a product. */
static float multiply_words(const float *query, const lanes *words, const uint8_t *sizes,
                            size_t group_count, lanes *products) {
    ints largest = {0};
    for (size_t group = 0; group < group_count; group++) {
        floats sums[PARTS] = {0};
        for (size_t axis = 0; axis < sizes[group]; axis++, query++, words++) {
            for (size_t part = 0; part < PARTS; part++) {
                sums[part] += *query * part_of(*words, part);
            }
        }
        for (size_t part = 0; part < PARTS; part++) {
            ((floats *)products[group])[part] = sums[part];
            ints size = (ints)sums[part] & INT32_MAX;
            largest = select_lanes(size > largest, size, largest);
        }
    }
    int32_t bits = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        bits = largest[lane] > bits ? largest[lane] : bits;
    }
    return (pun){.bits = bits}.real;
}

static void tabulate(const float *query, const lanes *words, const uint8_t *sizes,
                     short_table *table) {
    size_t group_count = table->lines * LINE_GROUPS;
    float largest = multiply_words(query, words, sizes, group_count, table->products);
    table->step = fmaxf(largest / INT8_MAX, SMALLEST_SCALE);
    float factor = 1 / table->step;
    const float *restrict products = (const float *)table->products;
    uint8_t *restrict entries = table->entries;
    for (size_t i = 0; i < group_count * GROUP_WORDS; i++) {
        entries[i] = (uint8_t)(pun){products[i] * factor + (ROUNDER + ENTRY_EXCESS)}.bits;
    }
}

static size_t scan(const short_table *table, const uint8_t *blocks, const uint32_t *labels,
                   size_t block_count, float base, float bound, float *estimates, uint32_t *found) {
    const short_table own = *table;
    int32_t excess = (int32_t)own.lines * LINE_GROUPS * ENTRY_EXCESS;
    size_t count = 0;
    for (; block_count > 0; block_count--, blocks += (1 + own.lines) * CACHE_LINE) {
        ints sums[PARTS];
        sum_entries(blocks + CACHE_LINE, own.entries, own.lines, sums);
        for (size_t part = 0; part < PARTS; part++, labels += LANES) {
            naturals factors = ((const naturals *)blocks)[part];
            floats products =
                __builtin_convertvector(sums[part] - excess, floats) * own.step + own.allowance;
            floats values =
                base + (floats)(factors & 0xFFFF0000) + (floats)(factors << 16) * products;
            count += keep_below(values, labels, bound, estimates + count, found + count);
        }
    }
    return count;
}

const short_kernels ISA_NAME(short_kernels) = {
    .row_step = ROW_STEP,
    .byte_step = BYTE_STEP,
    .assign = assign,
    .tabulate = tabulate,
    .scan = scan,
};
