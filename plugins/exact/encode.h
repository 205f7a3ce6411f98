/* Turns a vector into signed bytes, with a proved limit on what that loses. */
#ifndef EXACT_ENCODE_H
#define EXACT_ENCODE_H

#include "exact/settings.h"

/* The vector, normalised if the metric is angular and less the centre, lies within `error` of
 * `scale` times its bytes. The error also covers the roundings that docs/exact.md lists. It is
 * infinite for a vector that cannot be encoded, which is therefore always measured. */
typedef struct {
    float scale, error;
    int32_t squares; /* Of the bytes */
    bool is_whole;   /* The vector is exactly the bytes plus a centre of small whole numbers */
} code_summary;

typedef struct {
    uint32_t metric, element, dimension;
    const double *centre;
    double least_error;
    bool has_whole_centre;
} encoding;

/* Each has room for the dimension. */
typedef struct {
    double *values;
    float *centred;
    int8_t *bytes;
} encode_buffers;

typedef struct {
    /* Widens the vector, and normalises it if the metric is angular. Returns false if it is zero
     * or too extreme for that. */
    bool (*read)(const encoding *rules, const void *vector, double *values);
    /* Leaves what `read` gives, and the bytes, in `buffers`. */
    code_summary (*encode)(const encoding *rules, const void *vector,
                           const encode_buffers *buffers);
} encode_kernels;

ISA_DECLARE(encode_kernels, encoder);

#endif
