/* Each pattern gives the value at one place. Elements that are too narrow round and clamp it. */
#include "hard_data.h"

#include <math.h>

#include "plugins/sample.h"

typedef struct {
    bool is_query, is_double;
    uint64_t *random;
    uint64_t of_set, of_row, of_position; /* Random, but the same throughout the set, and so on */
} place;

static double noise(place at) {
    return sample_normal(at.random);
}

static double whole_below(place at, uint64_t bound) {
    return (double)(sample_next(at.random) % bound);
}

static double fixed_noise(uint64_t seed) {
    return sample_normal(&seed);
}

/* A power of ten, out to where the element, and for doubles the reference, overflows. */
static double magnitude(place at, uint64_t seed) {
    return pow(10, (2 * sample_uniform(&seed) - 1) * (at.is_double ? 308 : 39));
}

static double ties(place at) {
    return whole_below(at, 3) - 1;
}

static double duplicates(place at) {
    return 20 * fixed_noise(at.of_position + at.of_row % 3);
}

static double one_ulp_gaps(place at) {
    double value = 20 * fixed_noise(at.of_position + at.of_row % 2);
    return value + whole_below(at, 2) * ldexp(1, ilogb(value) - (at.is_double ? 52 : 23));
}

static double large_offset(place at) {
    bool is_near_origin = at.is_query && at.of_row % 4 == 0;
    double offset = (at.is_double ? 1e15 : 1e6) * fixed_noise(at.of_position);
    return (is_near_origin ? 0 : offset) + noise(at);
}

static double outliers(place at) {
    return noise(at) * (at.of_row % 16 == 0 ? 1e20 : whole_below(at, 50) == 0 ? 1e4 : 1);
}

static double extreme_set(place at) {
    return noise(at) * magnitude(at, at.of_set);
}

static double extreme_rows(place at) {
    return noise(at) * magnitude(at, at.of_row);
}

static double extreme_values(place at) {
    return noise(at) * magnitude(at, sample_next(at.random));
}

/* Around the least and the greatest extent that the encoder takes. */
static double edge_of_encoding(place at) {
    return ldexp(noise(at), (at.of_set % 2 ? 26 : -42) + (int)(at.of_row % 14));
}

static double far_queries(place at) {
    return noise(at) * (at.is_query ? pow(10, (double)(at.of_row % 20)) : 1);
}

static double zero_vectors(place at) {
    return at.of_row % 3 ? 20 * noise(at) : 0;
}

static double largest_codes(place at) {
    return (whole_below(at, 8) ? at.of_row % 2 : at.of_position % 2) ? 255 : -255;
}

/* Bytes but for a stray value, which float32 may round away once the centre is subtracted. */
static double almost_bytes(place at) {
    static const double strays[] = {1e-9, 1e-6, 0.5, 256, -1};
    double value = 255 * whole_below(at, 2);
    bool strays_here = at.of_row % (at.is_query ? 2 : 97) == 0 && value == 0;
    return strays_here ? strays[at.of_row / 2 % ANN_COUNT(strays)] : value;
}

/* Some dimensions fix the scale, and the others lose nearly half a step, all one way. So the
 * errors of a row and a query add up in full. */
static double aligned_errors(place at) {
    double loss = at.of_row % 2 ? 0.499 : -0.499;
    return at.of_position % 4 == 0 ? (at.of_row / 2 % 2 ? 127 : -127)
                                   : (double)(at.of_row / 4 % 5) + loss;
}

static double (*const patterns[HARD_PATTERNS])(place) = {
    ties,         duplicates,    one_ulp_gaps,   large_offset,     outliers,
    extreme_set,  extreme_rows,  extreme_values, edge_of_encoding, far_queries,
    zero_vectors, largest_codes, almost_bytes,   aligned_errors,
};

ann_vectors hard_vectors(int pattern, uint32_t element, uint64_t count, uint32_t dimension,
                         uint64_t seed, bool are_queries) {
    ann_vectors vectors = sample_zeros(element, count, dimension);
    uint64_t random = 2 * seed + are_queries;
    place at = {are_queries, element == ANN_F64, &random, sample_next(&seed), 0, 0};
    for (uint64_t row = 0; row < count; row++) {
        uint64_t positions = seed;
        at.of_row = sample_next(&random);
        for (uint32_t i = 0; i < dimension; i++) {
            at.of_position = sample_next(&positions);
            sample_put(&vectors, row, i, patterns[pattern](at));
        }
    }
    return vectors;
}
