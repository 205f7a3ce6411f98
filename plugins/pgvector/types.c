/* pgvector's names for metrics and indexes, and its binary format for vectors. */
#include <endian.h>

#include "pgvector/pgvector.h"

pgvector_metric pgvector_metric_of(const ann_setup *setup) {
    switch (setup->metric) {
    case ANN_ANGULAR:
        return (pgvector_metric){"vector", "vector_cosine_ops", "<=>"};
    case ANN_IP:
        return (pgvector_metric){"vector", "vector_ip_ops", "<#>"};
    case ANN_HAMMING:
        return (pgvector_metric){"bit", "bit_hamming_ops", "<~>"};
    case ANN_JACCARD:
        return (pgvector_metric){"bit", "bit_jaccard_ops", "<%>"};
    default:
        return (pgvector_metric){"vector", "vector_l2_ops", "<->"};
    }
}

size_t pgvector_encode(const ann_setup *setup, const void *vector, char *bytes) {
    size_t dimension = setup->dimension;
    bool is_bits = setup->element == ANN_BITS;
    /* A bit string begins with an int32 length; a vector with an int16 length and an int16 zero. */
    uint32_t word = htobe32(is_bits ? dimension : dimension << 16);
    memcpy(bytes, &word, sizeof word);
    bytes += sizeof word;
    if (is_bits) {
        memcpy(bytes, vector, (dimension + 7) / 8);
        return sizeof word + (dimension + 7) / 8;
    }
    for (size_t i = 0; i < dimension; i++) {
        memcpy(&word, (const float *)vector + i, sizeof word);
        word = htobe32(word);
        memcpy(bytes + i * sizeof word, &word, sizeof word);
    }
    return (1 + dimension) * sizeof word;
}

bool pgvector_is_ivfflat(const ann_value *definition) {
    const char *family = ann_text(definition, "family");
    return family && strcmp(family, "ivf") == 0;
}
