/* Turns vectors into points that are simple to compare, and points into 8-bit codes.
 *
 *   euclidean   the vector, times a power of two that keeps its squares in range
 *   angular     the unit vector less the centre of the rows, since distance then ranks as angle
 *               does. A zero vector is void: it is lifted by 1 along an extra axis, which puts it
 *               at a right angle's distance from all others
 *   ip          a row as for euclidean but less the centre, which moves all of a query's products
 *               alike; a query as a unit vector
 *   hamming     the bits are the code, and there is no point
 *
 * Each code has a scale of its own, so no vector is ever out of range. Bytes, and floats that hold
 * bytes, are their own code and need no stored point. */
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
    bool is_coarse;   /* And they are so small that rounding to a byte would change a mean much */
    double factor;
    double *shift; /* Taken from vectors to make points */
    float *centre; /* Taken from points to make codes */
} quantizer;

/* A vector in both forms. The buffers are zero-padded and aligned to a cache line. */
typedef struct {
    uint8_t *code;
    float *point;
    code_factors factors;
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

/* Makes it a unit vector, unless it is zero. */
void encoding_normalize(encoding *self, const quantizer *shape, bool with_point);

void quantizer_restore(const quantizer *self, const uint8_t *code, float scale, float *point);

/* Turns a point of floats back into a row, of bytes if the fitted rows hold bytes and are not
 * coarse. */
void quantizer_make_row(const quantizer *self, float *point);

static inline bool quantizer_can_lift(const quantizer *self) {
    return self->metric == ANN_ANGULAR;
}

static inline bool quantizer_is_void(const quantizer *self, const float *point) {
    return quantizer_can_lift(self) && point[self->dimension] != 0;
}

#endif
