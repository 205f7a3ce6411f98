/* Multiplies a panel of rows by queries, one tile of registers at a time. */
#include "common/byte_matrix.h"

#include "common/byte_matrix_lanes.h"

/* The first word starts each sum, and cancels the excess of the rows. */
static void pack_query(const int8_t *query, size_t steps, int32_t *packed) {
    int32_t total = 0;
    for (size_t step = 0; step < steps; step++) {
        const int8_t *values = query + step * BYTE_STEP;
        int32_t *words = packed + 1 + step * STEP_WORDS;
        if (STEP_WORDS == 1) {
            memcpy(words, values, BYTE_STEP);
        } else {
            const int16_t widened[] = {values[0], values[2], values[1], values[3]};
            memcpy(words, widened, sizeof widened);
        }
        total += values[0] + values[1] + values[2] + values[3];
    }
    packed[0] = -ROW_EXCESS * total;
}

/* Inlined with a constant `count` and unrolled, so that the arrays become registers. */
static inline __attribute__((always_inline)) void
multiply_tile(const uint8_t *panel, size_t steps, size_t first_row, const int32_t *queries,
              size_t count, int32_t (*dots)[BYTE_PANEL_ROWS]) {
    size_t words = byte_query_words(steps);
    const uint8_t *tile = panel + byte_panel_offset(steps, first_row, 0);
    sum_vector sums[TILE_QUERIES * TILE_VECTORS];
#pragma GCC unroll 24
    for (size_t i = 0; i < count * TILE_VECTORS; i++) {
        sums[i] = (sum_vector){0} + queries[i / TILE_VECTORS * words];
    }
    for (size_t step = 0; step < steps; step++) {
#pragma GCC unroll 24
        for (size_t i = 0; i < count * TILE_VECTORS; i++) {
            const uint8_t *rows = tile + byte_panel_offset(steps, i % TILE_VECTORS * LANES, step);
            const int32_t *query = queries + i / TILE_VECTORS * words + 1;
            if (count > 1 && i < TILE_VECTORS && i * LANES % BYTE_STRIP_ROWS == 0) {
                /* The next panel arrives while this one is multiplied. One query has no time to
                 * spare. */
                __builtin_prefetch(rows + byte_panel_bytes(steps), 0, 2);
            }
            sums[i] = accumulate(sums[i], load_rows(rows), query + step * STEP_WORDS);
        }
    }
#pragma GCC unroll 24
    for (size_t i = 0; i < count * TILE_VECTORS; i++) {
        sum_vector sum = sums[i];
        memcpy(&dots[i / TILE_VECTORS][first_row + i % TILE_VECTORS * LANES], &sum, sizeof sum);
    }
}

/* Does as many whole tiles of `size` queries as there are, and returns the next query. */
static inline __attribute__((always_inline)) size_t
multiply_tiles(const uint8_t *panel, size_t steps, const int32_t *queries, size_t next,
               size_t count, size_t size, int32_t (*dots)[BYTE_PANEL_ROWS]) {
    for (; next + size <= count; next += size) {
        for (size_t row = 0; row < BYTE_PANEL_ROWS; row += (size_t)TILE_VECTORS * LANES) {
            multiply_tile(panel, steps, row, queries + next * byte_query_words(steps), size,
                          dots + next);
        }
    }
    return next;
}

static void multiply(const uint8_t *panel, size_t steps, const int32_t *queries, size_t count,
                     int32_t (*dots)[BYTE_PANEL_ROWS]) {
    size_t next = multiply_tiles(panel, steps, queries, 0, count, TILE_QUERIES, dots);
    next = multiply_tiles(panel, steps, queries, next, count, 2, dots);
    multiply_tiles(panel, steps, queries, next, count, 1, dots);
}

const byte_matrix_kernels ISA_NAME(byte_matrix) = {.pack_query = pack_query, .multiply = multiply};
