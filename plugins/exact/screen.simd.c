/* Scores a panel's rows against each query's test, without a branch. */
#include "exact/screen.h"

#include "exact/lanes.h"

typedef int32_t dot_vector __attribute__((vector_size(sizeof(float_vector))));

enum { LANES = sizeof(float_vector) / sizeof(float) };

static inline float_vector load(const float *values) {
    float_vector vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

static inline float_vector spread(float value) {
    return value - (float_vector){0};
}

static inline uint64_t screen_query(const panel_terms *terms, const int32_t *dots, row_test test) {
    uint64_t survivors = 0;
#pragma GCC unroll 16
    for (size_t row = 0; row < BYTE_PANEL_ROWS; row += LANES) {
        dot_vector dot;
        memcpy(&dot, dots + row, sizeof dot);
        float_vector score = load(terms->size + row) * test.size_weight;
        score = multiply_add(load(terms->error + row), spread(test.error_weight), score);
        score = multiply_add(load(terms->scale + row), __builtin_convertvector(dot, float_vector),
                             score);
        survivors |= not_below(score, spread(test.least_score)) << row;
    }
    return survivors;
}

static uint32_t screen(const panel_terms *restrict terms, int32_t (*dots)[BYTE_PANEL_ROWS],
                       const row_test *tests, size_t count, uint64_t *restrict survivors) {
    uint32_t queries = 0;
    for (size_t i = 0; i < count; i++) {
        survivors[i] = screen_query(terms, dots[i], tests[i]);
        queries |= (uint32_t)(survivors[i] != 0) << i;
    }
    return queries;
}

const screen_kernel ISA_NAME(screen_panel) = screen;
