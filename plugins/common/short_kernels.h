/* Writes and scans blocks of short codes.
 *
 * A block holds 16 rows: a cache line of factors, and then lines of codes, each with 8 nibbles of
 * every row. A nibble names one of the 16 words of a group of axes. A query is a table of its
 * products with all words, so a row's product is a sum of look-ups. */
#ifndef COMMON_SHORT_KERNELS_H
#define COMMON_SHORT_KERNELS_H

#include "common/arena.h"
#include "common/isa.h"

enum { BLOCK_ROWS = 16, GROUP_WORDS = 16, LINE_GROUPS = 8, LINE_BYTES = LINE_GROUPS / 2 };
enum { MOST_CODE_LINES = 64 }; /* A sum of half as many groups' entries fits in 16 bits */

/* One axis of every word of a group, or of every row of a block. */
typedef float lanes[BLOCK_ROWS];

typedef struct {
    size_t lines;
    float step;       /* What one unit of an entry stands for */
    float allowance;  /* Added to every product, which lowers each estimate by its likely error */
    uint8_t *entries; /* For each group and word, plus 128. Aligned to a cache line */
    lanes *products;  /* The same before rounding */
} short_table;

/* A row's estimate is `base + rise + slope * product`. Each factor is the upper half of a float. */
typedef struct {
    uint16_t slope, rise;
} short_factors;

typedef struct {
    /* Byte b of a row's part of a line lies at `row * row_step + b * byte_step`. Its low nibble is
     * that of the line's group b, and its high one that of group b + 4. */
    size_t row_step, byte_step;
    /* Writes the nearest word of one group for each row, and the word's axes to `chosen`. */
    void (*assign)(const lanes *rows, const lanes *words, size_t size, uint8_t *codes,
                   lanes *chosen);
    /* `sizes` are those of the table's groups, which take the query's axes in turn. */
    void (*tabulate)(const float *query, const lanes *words, const uint8_t *sizes,
                     short_table *table);
    /* Writes the estimates that are below `bound` and their rows' labels, and returns how many.
     * Both results need room for all rows. */
    size_t (*scan)(const short_table *table, const uint8_t *blocks, const uint32_t *labels,
                   size_t block_count, float base, float bound, float *estimates, uint32_t *found);
} short_kernels;

ISA_DECLARE(short_kernels, short_kernels);

#endif
