/* Float64 distances, summed in sixteen lanes in an order that no instruction set changes. */
#include "dataset/distance.h"

#include <alloca.h>
#include <float.h>
#include <math.h>

#include "dataset/element.h"

#define INLINE static inline __attribute__((always_inline))

enum { QUAD = 4, QUADS = 4, LANES = QUAD * QUADS, LINE_BYTES = 64, PREFETCHED_BYTES = 4096 };

typedef double quad __attribute__((vector_size(QUAD * sizeof(double))));

typedef struct {
    double main;   /* Of the squared differences, or of the products */
    double square; /* Of the row's own squares, for the cosine */
} sums;

typedef struct {
    uint32_t metric;
    const ann_vectors *rows;
    const void *query; /* Numbers are widened */
    uint64_t query_bytes;
    double query_square;
    double *scratch; /* Room for one widened row; NULL for bits and sets */
} measurement;

INLINE double number_at(const void *row, bool single, size_t i) {
    return single ? ((const float *)row)[i] : ((const double *)row)[i];
}

INLINE void add_lanes(uint32_t metric, const double *query, const void *row, bool single, size_t at,
                      quad *main, quad *square) {
#pragma GCC unroll 4
    for (size_t part = 0; part < QUADS; part++) {
        size_t i = at + part * QUAD;
        quad a = {query[i], query[i + 1], query[i + 2], query[i + 3]};
        quad b = {number_at(row, single, i), number_at(row, single, i + 1),
                  number_at(row, single, i + 2), number_at(row, single, i + 3)};
        main[part] += metric == ANN_EUCLIDEAN ? (a - b) * (a - b) : a * b;
        if (metric == ANN_ANGULAR) {
            square[part] += b * b;
        }
    }
}

INLINE double fold(const quad *lanes) {
    quad sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE sums sum_row(uint32_t metric, const double *query, const void *row, bool single,
                    size_t dimension) {
    quad main[QUADS] = {0};
    quad square[QUADS] = {0};
    size_t i = 0;
    for (; i + LANES <= dimension; i += LANES) {
        add_lanes(metric, query, row, single, i, main, square);
    }
    sums total = {fold(main), fold(square)};
    for (; i < dimension; i++) {
        double a = query[i];
        double b = number_at(row, single, i);
        total.main += metric == ANN_EUCLIDEAN ? (a - b) * (a - b) : a * b;
        total.square += b * b;
    }
    return total;
}

/* Whether a sum of squares is safe from overflow and underflow. */
static bool is_moderate(double square) {
    return square > 1e-280 && square < 1e280;
}

static double cosine_distance(double product, double square, double other_square) {
    double lengths = sqrt(square) * sqrt(other_square);
    if (lengths == 0) {
        return 1;
    }
    return product < lengths ? 1 - product / lengths : 0;
}

static double clamp_finite(double number) {
    return fmax(-DBL_MAX, fmin(DBL_MAX, number));
}

/* The power of two that brings the largest of the numbers near 1. */
static int magnitude(const double *numbers, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(numbers[i]));
    }
    return largest > 0 ? ilogb(largest) : 0;
}

/* The slow way, for numbers whose squares or products leave the range of a double. */
static double rescaled_distance(const measurement *job, const void *row) {
    size_t dimension = job->rows->dimension;
    const double *query = job->query;
    double *other = job->scratch;
    annb_element_widen(job->rows->element, row, dimension, other);
    for (size_t i = 0; job->metric == ANN_EUCLIDEAN && i < dimension; i++) {
        other[i] = clamp_finite(other[i] - query[i]);
    }
    int query_scale = magnitude(query, dimension);
    int other_scale = magnitude(other, dimension);
    double product = 0;
    double query_square = 0;
    double other_square = 0;
    for (size_t i = 0; i < dimension; i++) {
        double a = ldexp(query[i], -query_scale);
        double b = ldexp(other[i], -other_scale);
        product += a * b;
        query_square += a * a;
        other_square += b * b;
    }
    if (job->metric == ANN_ANGULAR) {
        return cosine_distance(product, query_square, other_square);
    }
    return clamp_finite(job->metric == ANN_IP ? -ldexp(product, query_scale + other_scale)
                                              : ldexp(sqrt(other_square), other_scale));
}

INLINE sums sum_any_row(uint32_t metric, const measurement *job, const void *row) {
    const ann_vectors *rows = job->rows;
    if (rows->element == ANN_F32) {
        return sum_row(metric, job->query, row, true, rows->dimension);
    }
    if (rows->element != ANN_F64) {
        annb_element_widen(rows->element, row, rows->dimension, job->scratch);
        row = job->scratch;
    }
    return sum_row(metric, job->query, row, false, rows->dimension);
}

INLINE double number_distance(const measurement *job, const void *row) {
    bool narrow = job->rows->element != ANN_F64;
    if (job->metric == ANN_EUCLIDEAN) {
        double square = sum_any_row(ANN_EUCLIDEAN, job, row).main;
        return narrow || is_moderate(square) ? sqrt(square) : rescaled_distance(job, row);
    }
    if (job->metric == ANN_IP) {
        double product = sum_any_row(ANN_IP, job, row).main;
        return isfinite(product) ? 0 - product : rescaled_distance(job, row);
    }
    sums total = sum_any_row(ANN_ANGULAR, job, row);
    return narrow || (is_moderate(total.square) && is_moderate(job->query_square))
               ? cosine_distance(total.main, job->query_square, total.square)
               : rescaled_distance(job, row);
}

static double jaccard_distance(uint64_t common, uint64_t all) {
    return all ? 1 - (double)common / (double)all : 1;
}

INLINE uint64_t word_at(const uint8_t *bytes, size_t at, size_t count) {
    uint64_t word = 0;
    if (at + sizeof word <= count) {
        memcpy(&word, bytes + at, sizeof word);
        return word;
    }
    for (; at < count; at++) {
        word = word << 8 | bytes[at];
    }
    return word;
}

INLINE double bit_distance(const measurement *job, const uint8_t *row) {
    uint64_t common = 0;
    uint64_t all = 0;
    for (size_t at = 0; at < job->query_bytes; at += sizeof(uint64_t)) {
        uint64_t a = word_at(job->query, at, job->query_bytes);
        uint64_t b = word_at(row, at, job->query_bytes);
        common += __builtin_popcountll(a & b);
        all += __builtin_popcountll(a | b);
    }
    return job->metric == ANN_JACCARD ? jaccard_distance(common, all)
                                      : (double)(all - common) / job->rows->dimension;
}

static double set_distance(const measurement *job, const uint32_t *row, uint64_t row_bytes) {
    const uint32_t *query = job->query;
    uint64_t query_size = job->query_bytes / sizeof *query;
    uint64_t row_size = row_bytes / sizeof *row;
    uint64_t common = 0;
    for (uint64_t i = 0, j = 0; i < query_size && j < row_size;) {
        uint32_t a = query[i];
        uint32_t b = row[j];
        common += a == b;
        i += a <= b;
        j += b <= a;
    }
    return jaccard_distance(common, query_size + row_size - common);
}

INLINE void prefetch(const ann_vectors *rows, int64_t position) {
    const char *row = ann_row(rows, position);
    uint64_t bytes = annb_element_row_bytes(rows, position);
    for (uint64_t at = 0; at < bytes && at < PREFETCHED_BYTES; at += LINE_BYTES) {
        __builtin_prefetch(row + at);
    }
}

INLINE void measure(const measurement *job, const int64_t *positions, size_t count,
                    double *distances) {
    const ann_vectors *rows = job->rows;
    /* Short rows are asked for further ahead, to keep as many cache lines on their way. */
    size_t ahead = 1 + PREFETCHED_BYTES / 2 / (rows->row_bytes + LINE_BYTES);
    for (size_t i = 0, asked = 1; i < count; i++) {
        for (; asked < count && asked <= i + ahead; asked++) {
            if (positions[asked] >= 0 && positions[asked] - 1 != positions[asked - 1]) {
                prefetch(rows, positions[asked]);
            }
        }
        if (positions[i] < 0) {
            distances[i] = INFINITY;
            continue;
        }
        const void *row = ann_row(rows, positions[i]);
        if (job->scratch) {
            distances[i] = number_distance(job, row);
        } else if (rows->element == ANN_BITS) {
            distances[i] = bit_distance(job, row);
        } else {
            distances[i] = set_distance(job, row, annb_element_row_bytes(rows, positions[i]));
        }
    }
}

#ifdef __x86_64__
/* Chosen by hand, since the resolvers of target_clones run before a sanitizer is ready. */
__attribute__((target("avx2,popcnt"))) static void
measure_avx2(const measurement *job, const int64_t *positions, size_t count, double *distances) {
    measure(job, positions, count, distances);
}
#endif

void annb_distance_to_rows(uint32_t metric, const ann_vectors *queries, uint64_t query,
                           const ann_vectors *rows, const int64_t *positions, size_t count,
                           double *distances) {
    measurement job = {.metric = metric,
                       .rows = rows,
                       .query = ann_row(queries, query),
                       .query_bytes = annb_element_row_bytes(queries, query)};
    if (rows->element & ANNB_NUMBERS) {
        /* The limit on dimensions keeps this to a megabyte of stack. */
        double *wide = alloca(2 * sizeof(double) * rows->dimension);
        annb_element_widen(queries->element, job.query, rows->dimension, wide);
        job.query = wide;
        job.scratch = wide + rows->dimension;
        if (metric == ANN_ANGULAR) {
            job.query_square = sum_row(ANN_IP, wide, wide, false, rows->dimension).main;
        }
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        measure_avx2(&job, positions, count, distances);
        return;
    }
#endif
    measure(&job, positions, count, distances);
}
