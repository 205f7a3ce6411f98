/* pgvector's names for metrics, types and indexes, and its binary format for vectors. */
#include <endian.h>
#include <math.h>

#include "pgvector/pgvector.h"

pgvector_metric pgvector_metric_of(const ann_setup *setup) {
    switch (setup->metric) {
    case ANN_ANGULAR:
        return (pgvector_metric){"cosine", "<=>"};
    case ANN_IP:
        return (pgvector_metric){"ip", "<#>"};
    case ANN_HAMMING:
        return (pgvector_metric){"hamming", "<~>"};
    case ANN_JACCARD:
        return (pgvector_metric){"jaccard", "<%>"};
    default:
        return (pgvector_metric){"l2", "<->"};
    }
}

bool pgvector_is_half(const ann_setup *setup) {
    return setup->element != ANN_BITS &&
           (setup->dimension > PGVECTOR_MOST_FLOATS ||
            strcmp(ann_text(setup->arguments, "precision"), "half") == 0);
}

const char *pgvector_type_of(const ann_setup *setup) {
    return setup->element == ANN_BITS ? "bit" : pgvector_is_half(setup) ? "halfvec" : "vector";
}

static uint32_t bits_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The nearest float16, with ties to even. Overflow gives infinity, which the server refuses. */
static uint16_t halve(float value) {
    enum { LOST_BITS = 13, BIAS_CHANGE = (127 - 15) << 23, INFINITE = 0x7C00, SIGN = 0x8000 };
    float size = fabsf(value);
    uint32_t bits = bits_of(size);
    uint32_t rounding = (1U << (LOST_BITS - 1)) - 1 + (bits >> LOST_BITS & 1);
    /* Beside 0.5, a float's last place is that of a subnormal float16. */
    uint32_t half = size < 0x1p-14F ? bits_of(size + 0.5F) - bits_of(0.5F)
                                    : (bits - BIAS_CHANGE + rounding) >> LOST_BITS;
    return (uint16_t)((signbit(value) ? SIGN : 0) | (half < INFINITE ? half : INFINITE));
}

size_t pgvector_encode(const ann_setup *setup, const void *vector, char *bytes) {
    size_t dimension = setup->dimension;
    const float *values = vector;
    bool is_bits = setup->element == ANN_BITS;
    /* A bit string begins with an int32 length; a vector with an int16 length and an int16 zero. */
    uint32_t head = htobe32(is_bits ? dimension : dimension << 16);
    char *at = mempcpy(bytes, &head, sizeof head);
    if (is_bits) {
        at = mempcpy(at, vector, (dimension + 7) / 8);
    } else if (pgvector_is_half(setup)) {
        for (size_t i = 0; i < dimension; i++) {
            at = mempcpy(at, &(uint16_t){htobe16(halve(values[i]))}, sizeof(uint16_t));
        }
    } else {
        for (size_t i = 0; i < dimension; i++) {
            at = mempcpy(at, &(uint32_t){htobe32(bits_of(values[i]))}, sizeof(uint32_t));
        }
    }
    return (size_t)(at - bytes);
}

bool pgvector_is_ivfflat(const ann_value *definition) {
    const char *family = ann_text(definition, "family");
    return family && strcmp(family, "ivf") == 0;
}
