/* Encodes one vector. Its reductions are of integers, which the compiler may vectorise. */
#include "exact/encode.h"

#include <math.h>

#include "exact/lanes.h"
#include "exact/widen.h"

/* Between these, no float32 term of the screen overflows, and none that matters underflows. */
#define LEAST_EXTENT 0x1p-30F
#define MOST_EXTENT 0x1p30F
#define MOST_ERROR 0x1p40

enum { LARGEST_BYTE = 127, RESIDUAL_UNITS = 256 };

typedef union {
    float value;
    int32_t bits; /* Ordered as the values are, for those that are not negative */
} float_bits;

static double sum_squares(const double *values, size_t count) {
    double_vector sums = {0};
    size_t i = 0;
    for (; i + DOUBLE_LANES <= count; i += DOUBLE_LANES) {
        double_vector part;
        memcpy(&part, values + i, sizeof part);
        sums += part * part;
    }
    double total = 0;
    for (; i < count; i++) {
        total += values[i] * values[i];
    }
    for (size_t lane = 0; lane < DOUBLE_LANES; lane++) {
        total += sums[lane];
    }
    return total;
}

static bool read_vector(const encoding *rules, const void *vector, double *values) {
    widen(rules->element, vector, 0, rules->dimension, values);
    if (rules->metric != ANN_ANGULAR) {
        return true;
    }
    /* Beyond this range the reference's own products overflow or underflow. */
    double squares = sum_squares(values, rules->dimension);
    if (squares < 0x1p-500 || squares > 0x1p500) {
        return false;
    }
    double inverse = 1 / sqrt(squares);
    for (size_t i = 0; i < rules->dimension; i++) {
        values[i] *= inverse;
    }
    return true;
}

/* For magnitudes below 2^22. Baseline x86-64 has no instruction for it. */
static inline float nearest_whole(float value) {
    return (value + 0x1.8p23F) - 0x1.8p23F;
}

/* Returns the scale: 1 if the centred values are bytes already, 0 if they are too large. */
static float centre_and_scale(const double *values, const double *centre, size_t count,
                              float *restrict centred) {
    float_bits extent = {0};
    int32_t misfits = 0;
    for (size_t i = 0; i < count; i++) {
        float value = (float)(values[i] - centre[i]);
        float_bits magnitude = {fabsf(value)};
        extent.bits = magnitude.bits > extent.bits ? magnitude.bits : extent.bits;
        misfits += (nearest_whole(value) != value) | (value > LARGEST_BYTE);
        centred[i] = value;
    }
    if (extent.value > MOST_EXTENT) {
        return 0;
    }
    if (misfits == 0 && extent.value <= LARGEST_BYTE + 1) {
        return 1;
    }
    return (extent.value > LEAST_EXTENT ? extent.value : LEAST_EXTENT) / LARGEST_BYTE;
}

/* Returns a limit on the length of the residual, in units of the scale. */
static double quantize(const float *centred, size_t count, code_summary *summary,
                       int8_t *restrict bytes) {
    float inverse = 1 / summary->scale;
    int32_t squares = 0, residual_squares = 0;
    for (size_t i = 0; i < count; i++) {
        float scaled = centred[i] * inverse, whole = nearest_whole(scaled);
        int32_t byte = (int32_t)whole;
        int32_t residual = (int32_t)(fabsf(scaled - whole) * RESIDUAL_UNITS) + (scaled != whole);
        squares += byte * byte;
        residual_squares += residual * residual;
        bytes[i] = (int8_t)byte;
    }
    summary->squares = squares;
    return sqrt(residual_squares) / RESIDUAL_UNITS;
}

static bool is_lossless(const encode_buffers *buffers, const double *centre, size_t count) {
    int64_t changed = 0;
    for (size_t i = 0; i < count; i++) {
        changed += buffers->centred[i] + centre[i] != buffers->values[i];
    }
    return changed == 0;
}

static code_summary encode(const encoding *rules, const void *vector,
                           const encode_buffers *buffers) {
    size_t count = rules->dimension;
    code_summary summary = {0};
    if (read_vector(rules, vector, buffers->values)) {
        summary.scale = centre_and_scale(buffers->values, rules->centre, count, buffers->centred);
    }
    if (summary.scale == 0 || rules->least_error > MOST_ERROR) {
        memset(buffers->bytes, 0, count);
        return (code_summary){.scale = 1, .error = INFINITY};
    }
    double loss = quantize(buffers->centred, count, &summary, buffers->bytes) * summary.scale;
    double length = sqrt(summary.squares) * summary.scale;
    summary.error = (float)((loss + rules->least_error) * (1 + 0x1p-20) + length * 0x1p-20);
    summary.is_whole = rules->has_whole_centre && summary.scale == 1 && loss == 0 &&
                       is_lossless(buffers, rules->centre, count);
    return summary;
}

const encode_kernels ISA_NAME(encoder) = {.read = read_vector, .encode = encode};
