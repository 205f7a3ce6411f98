/* Generates the vectors that plugins are tested on. */
#include "sample.h"

#include <check.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { CLUSTERS = 16 };

uint64_t sample_next(uint64_t *state) {
    uint64_t mixed = *state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31);
}

double sample_uniform(uint64_t *state) {
    return (double)(sample_next(state) >> 11) * 0x1p-53;
}

double sample_normal(uint64_t *state) {
    double radius = sqrt(-2 * log(1 - sample_uniform(state)));
    return radius * cos(2 * M_PI * sample_uniform(state));
}

void *sample_allocate(size_t count, size_t bytes) {
    void *memory = calloc(count ? count : 1, bytes);
    if (!memory) {
        ck_abort_msg("no memory for %zu items of %zu bytes", count, bytes);
        abort();
    }
    return memory;
}

static uint32_t row_bytes(uint32_t element, uint32_t dimension) {
    switch (element) {
    case ANN_F64:
        return 8 * dimension;
    case ANN_F32:
        return 4 * dimension;
    case ANN_F16:
        return 2 * dimension;
    case ANN_BITS:
        return (dimension + 7) / 8;
    default:
        return dimension;
    }
}

ann_vectors sample_zeros(uint32_t element, uint64_t count, uint32_t dimension) {
    return (ann_vectors){
        .size = sizeof(ann_vectors),
        .element = element,
        .count = count,
        .dimension = dimension,
        .row_bytes = row_bytes(element, dimension),
        .data = sample_allocate(count, row_bytes(element, dimension)),
    };
}

static double clamp(double value, double lowest, double highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static uint16_t to_half(double value) {
    double magnitude = clamp(fabs(value), 0, 65504);
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* The leading bit of a normal number carries into the exponent. */
    long bits = (exponent + 14L) * 1024 + lrint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(bits | (value < 0 ? 0x8000 : 0));
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return bits & 0x8000 ? -magnitude : magnitude;
}

void sample_put(ann_vectors *vectors, uint64_t row, uint32_t position, double value) {
    void *start = (char *)vectors->data + row * vectors->row_bytes;
    if (vectors->element == ANN_F64) {
        ((double *)start)[position] = clamp(value, -DBL_MAX, DBL_MAX);
    } else if (vectors->element == ANN_F32) {
        ((float *)start)[position] = (float)clamp(value, -FLT_MAX, FLT_MAX);
    } else if (vectors->element == ANN_F16) {
        ((uint16_t *)start)[position] = to_half(value);
    } else if (vectors->element == ANN_I8) {
        ((int8_t *)start)[position] = (int8_t)rint(clamp(value, INT8_MIN, INT8_MAX));
    } else if (vectors->element == ANN_U8) {
        ((uint8_t *)start)[position] = (uint8_t)rint(clamp(value, 0, UINT8_MAX));
    } else {
        uint8_t *byte = (uint8_t *)start + position / 8;
        unsigned bit = 0x80U >> position % 8;
        *byte = value > 0 ? *byte | bit : *byte & ~bit;
    }
}

double sample_get(const ann_vectors *vectors, uint64_t row, uint32_t position) {
    const void *start = ann_row(vectors, row);
    switch (vectors->element) {
    case ANN_F64:
        return ((const double *)start)[position];
    case ANN_F32:
        return ((const float *)start)[position];
    case ANN_F16:
        return from_half(((const uint16_t *)start)[position]);
    case ANN_I8:
        return ((const int8_t *)start)[position];
    case ANN_U8:
        return ((const uint8_t *)start)[position];
    default:
        return ((const uint8_t *)start)[position / 8] >> (7 - position % 8) & 1;
    }
}

ann_vectors sample_clusters(uint32_t element, uint64_t count, uint32_t dimension, uint64_t seed) {
    ann_vectors vectors = sample_zeros(element, count, dimension);
    double scale = element & (ANN_I8 | ANN_U8) ? 32 : 1;
    double offset = element == ANN_U8 ? 128 : 0;
    for (uint64_t row = 0; row < count; row++) {
        uint64_t centre = sample_next(&seed) % CLUSTERS;
        for (uint32_t i = 0; i < dimension; i++) {
            double value = 4 * sample_uniform(&centre) - 2 + sample_normal(&seed);
            sample_put(&vectors, row, i, offset + scale * value);
        }
    }
    return vectors;
}

ann_vectors sample_sets(uint64_t count, uint32_t dimension, uint32_t pool, uint64_t seed) {
    uint32_t *items = sample_allocate(count * pool, sizeof *items);
    uint64_t *offsets = sample_allocate(count + 1, sizeof *offsets);
    for (uint64_t row = 0, used = 0; row < count; row++) {
        double density = 0.5 * sample_uniform(&seed) - 0.02;
        for (uint64_t i = 0; i < pool; i++) {
            /* Cubes put many items near 0, as in real data, and the last at the very top. */
            double share = pool > 1 ? pow((double)i / (pool - 1), 3) : 0;
            if (sample_uniform(&seed) < density) {
                items[used++] = (uint32_t)(i + (uint64_t)(share * (dimension - pool)));
            }
        }
        offsets[row + 1] = used;
    }
    return (ann_vectors){
        .size = sizeof(ann_vectors),
        .element = ANN_SETS,
        .count = count,
        .dimension = dimension,
        .data = items,
        .offsets = offsets,
    };
}

void sample_free(ann_vectors *vectors) {
    free((void *)vectors->data);
    free((void *)vectors->offsets);
}

ann_id *sample_ids(uint64_t first, uint64_t count) {
    ann_id *ids = sample_allocate(count, sizeof *ids);
    for (uint64_t i = 0; i < count; i++) {
        /* An odd factor permutes the numbers below 2^31. */
        ids[i] = (ann_id)(((first + i) * 0x9E3779B1U + INT32_MAX) & INT32_MAX);
    }
    return ids;
}
