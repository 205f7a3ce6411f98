/* Computes reference distances for numbers, bits and sets.
 *
 * A sum over dimensions runs in their order, as in a plain scan, since another order rounds
 * differently. Speed comes from summing for several rows side by side. */
#include "exact/measure.h"

#include <math.h>

#include "exact/sizes.h"
#include "exact/widen.h"

enum { LANES = 8, STRETCH = 64, MARKED_ITEMS = 1 << 17 };

/* The same stretch of dimensions from several rows. */
typedef struct {
    _Alignas(64) double values[LANES][STRETCH];
} stretches;

typedef struct {
    double terms[LANES];   /* Squared gaps, or products with the query */
    double squares[LANES]; /* Of the row, for the angular metric */
} lane_sums;

static void add_in_order(const stretches *terms, size_t length, double *restrict sums) {
    for (size_t i = 0; i < length; i++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            sums[lane] += terms->values[lane][i];
        }
    }
}

static void add_stretch(uint32_t metric, const double *query, const stretches *rows, size_t length,
                        lane_sums *sums) {
    stretches terms;
    for (size_t lane = 0; lane < LANES; lane++) {
        for (size_t i = 0; i < length; i++) {
            double value = rows->values[lane][i], gap = query[i] - value;
            terms.values[lane][i] = metric == ANN_EUCLIDEAN ? gap * gap : query[i] * value;
        }
    }
    add_in_order(&terms, length, sums->terms);
    if (metric == ANN_ANGULAR) {
        for (size_t lane = 0; lane < LANES; lane++) {
            for (size_t i = 0; i < length; i++) {
                terms.values[lane][i] = rows->values[lane][i] * rows->values[lane][i];
            }
        }
        add_in_order(&terms, length, sums->squares);
    }
}

static lane_sums sum_lanes(const exact_settings *settings, const void *query,
                           const void *const rows[LANES]) {
    lane_sums sums = {{0}, {0}};
    for (size_t first = 0; first < settings->dimension; first += STRETCH) {
        size_t length = smaller(STRETCH, settings->dimension - first);
        double query_values[STRETCH];
        stretches row_values;
        widen(settings->element, query, first, length, query_values);
        for (size_t lane = 0; lane < LANES; lane++) {
            widen(settings->element, rows[lane], first, length, row_values.values[lane]);
        }
        add_stretch(settings->metric, query_values, &row_values, length, &sums);
    }
    return sums;
}

static double length_of(const exact_settings *settings, const void *vector) {
    double squares = 0;
    for (size_t i = 0; i < settings->dimension; i++) {
        double value = widen_one(settings->element, vector, i);
        squares += value * value;
    }
    return sqrt(squares);
}

static double finish(uint32_t metric, const lane_sums *sums, size_t lane, double query_length) {
    double sum = sums->terms[lane];
    double distance = metric == ANN_EUCLIDEAN ? sqrt(sum) : -sum;
    if (metric == ANN_ANGULAR) {
        double lengths = query_length * sqrt(sums->squares[lane]);
        distance = lengths > 0 ? 1 - sum / lengths : 1;
    }
    return isnan(distance) ? INFINITY : distance;
}

static void measure_numbers(const row_store *store, const ann_vectors *query, const uint32_t *slots,
                            size_t count, double *distances) {
    const exact_settings *settings = &store->settings;
    double query_length = settings->metric == ANN_ANGULAR ? length_of(settings, query->data) : 0;
    for (size_t first = 0; first < count; first += LANES) {
        const void *rows[LANES];
        for (size_t lane = 0; lane < LANES; lane++) {
            rows[lane] = store_row(store, slots[smaller(first + lane, count - 1)]);
        }
        lane_sums sums = sum_lanes(settings, query->data, rows);
        for (size_t lane = 0; lane < smaller(LANES, count - first); lane++) {
            distances[first + lane] = finish(settings->metric, &sums, lane, query_length);
        }
    }
}

static double jaccard(int64_t common, int64_t all) {
    return all > 0 ? 1 - (double)common / (double)all : 1;
}

typedef struct {
    int64_t differing, common;
} bit_counts;

static inline void count_word(uint64_t left, uint64_t right, bit_counts *counts) {
    counts->differing += __builtin_popcountll(left ^ right);
    counts->common += __builtin_popcountll(left & right);
}

static inline bit_counts count_bits(const uint8_t *query, const uint8_t *row, size_t bytes) {
    bit_counts counts = {0, 0};
    for (size_t word = 0; word < bytes / 8; word++) {
        uint64_t left, right;
        memcpy(&left, query + 8 * word, 8);
        memcpy(&right, row + 8 * word, 8);
        count_word(left, right, &counts);
    }
    for (size_t i = bytes / 8 * 8; i < bytes; i++) {
        count_word(query[i], row[i], &counts);
    }
    return counts;
}

static void measure_bits(const row_store *store, const ann_vectors *query, const uint32_t *slots,
                         size_t count, double *distances) {
    bool is_hamming = store->settings.metric == ANN_HAMMING;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *row = store_row(store, slots[i]);
        if (is_hamming) {
            distances[i] = (double)count_bits(query->data, row, store->row_bytes).differing;
        } else {
            bit_counts counts = count_bits(query->data, row, store->row_bytes);
            distances[i] = jaccard(counts.common, counts.common + counts.differing);
        }
    }
}

/* A query's small items as a bitmap, which needs no branches, and the others as a list. */
typedef struct {
    uint64_t marks[MARKED_ITEMS / 64];
    const uint32_t *others;
    size_t other_count;
} marked_set;

static int64_t count_common(const marked_set *query, const uint32_t *items, size_t count) {
    int64_t common = 0;
    size_t i = 0;
    for (; i < count && items[i] < MARKED_ITEMS; i++) {
        common += (int64_t)(query->marks[items[i] / 64] >> items[i] % 64 & 1);
    }
    for (size_t j = 0; i < count && j < query->other_count;) {
        uint32_t item = items[i], other = query->others[j];
        common += item == other;
        i += item <= other;
        j += other <= item;
    }
    return common;
}

static void measure_sets(const row_store *store, const ann_vectors *query, const uint32_t *slots,
                         size_t count, double *distances) {
    size_t query_size = query->offsets[1] - query->offsets[0];
    marked_set marked = {.others = ann_row(query, 0), .other_count = query_size};
    for (; marked.other_count > 0 && *marked.others < MARKED_ITEMS; marked.other_count--) {
        uint32_t item = *marked.others++;
        marked.marks[item / 64] |= (uint64_t)1 << item % 64;
    }
    for (size_t i = 0; i < count; i++) {
        const item_span *span = store_row(store, slots[i]);
        int64_t common = count_common(&marked, store->pool.items + span->first, span->count);
        distances[i] = jaccard(common, (int64_t)(query_size + span->count) - common);
    }
}

static void measure(const row_store *store, const ann_vectors *query, const uint32_t *slots,
                    size_t count, double *distances) {
    if (store->settings.element == ANN_SETS) {
        measure_sets(store, query, slots, count, distances);
    } else if (store->settings.element == ANN_BITS) {
        measure_bits(store, query, slots, count, distances);
    } else {
        measure_numbers(store, query, slots, count, distances);
    }
}

const measure_kernel ISA_NAME(measure_rows) = measure;
