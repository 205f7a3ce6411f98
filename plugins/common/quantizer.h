/* Turns vectors of any metric into points of one Euclidean space, and points into 8-bit codes.
 *
 *   euclidean   the vector itself, times a power of two that keeps its squares in range
 *   angular     the unit vector, less the centre of the rows
 *   ip          x / |x|^2, where x is the row less the centre. This inversion draws the long rows,
 *               which win inner products, into the middle of a graph. A query stays a direction.
 *   hamming     the bits are the code, and there is no point
 *
 * A row without a direction is void: it is lifted by 1 along an extra axis, which puts it at the
 * right distance from every query. Each code has a scale of its own, so no vector is ever out of
 * range. Bytes, and floats that hold bytes, are their own code. */
#ifndef COMMON_QUANTIZER_H
#define COMMON_QUANTIZER_H

#include "common/code_kernels.h"
#include "common/float_kernels.h"

/* Beyond it, a product of codes could overflow. */
enum { QUANTIZER_MOST_BYTES = 32768 };

/* The point is about code * scale + centre, and `square` is its squared distance from there. */
typedef struct {
    float scale, square;
} code_factors;

typedef struct {
    uint32_t metric, element, dimension;
    size_t code_bytes;
    size_t code_stride;  /* Whole cache lines */
    size_t point_length; /* In floats, likewise */
    code_kernel compare;
    const float_kernels *floats;
    bool holds_bytes; /* The fitted floats do, so a code of scale 1 is exact */
    double factor;
    double *shift; /* Taken from vectors to make points */
    float *centre; /* Taken from points to make codes */
} quantizer;

/* A vector in both forms. The buffers are zero-padded and aligned to a cache line. */
typedef struct {
    uint8_t *code;
    float *point;
    code_factors factors;
    bool is_direction; /* A query of the metric ip */
} encoding;

/* Measures a sample of the rows. These two return false if memory is short. */
bool quantizer_fit(quantizer *self, isa set, uint32_t metric, const ann_vectors *rows);
bool encoding_allocate(encoding *self, const quantizer *shape);
void quantizer_free(quantizer *self);
void encoding_free(encoding *self);

void quantizer_encode_row(const quantizer *self, const void *vector, encoding *result);
void quantizer_encode_query(const quantizer *self, const void *vector, encoding *result);

/* Whether `quantizer_restore` gives the very point from a code with these factors. */
static inline bool quantizer_is_exact(const quantizer *self, code_factors factors) {
    return self->element != ANN_F32 || (self->holds_bytes && factors.scale == 1);
}

void quantizer_restore(const quantizer *self, const uint8_t *code, float scale, float *point);

static inline bool quantizer_can_lift(const quantizer *self) {
    return self->metric == ANN_ANGULAR || self->metric == ANN_IP;
}

static inline bool quantizer_is_void(const quantizer *self, const float *point) {
    return quantizer_can_lift(self) && point[self->dimension] != 0;
}

#endif
