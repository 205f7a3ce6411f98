/* Shapes and views of shared vectors. */
#include "base/matrix.h"

uint32_t annb_matrix_row_bytes(uint32_t element, uint32_t dimension) {
    switch (element) {
    case ANN_F64:
        return dimension * 8;
    case ANN_F32:
        return dimension * 4;
    case ANN_F16:
        return dimension * 2;
    case ANN_BITS:
        return (uint32_t)(((uint64_t)dimension + 7) / 8);
    case ANN_SETS:
        return 0;
    default:
        return dimension;
    }
}

void annb_matrix_shape(annb_matrix *matrix, uint32_t element, uint64_t count, uint32_t dimension) {
    matrix->vectors = (ann_vectors){
        .size = sizeof(ann_vectors),
        .element = element,
        .count = count,
        .dimension = dimension,
        .row_bytes = annb_matrix_row_bytes(element, dimension),
        .data = matrix->data.data,
        .offsets = matrix->offsets.data,
    };
}

annb_matrix annb_matrix_slice(const annb_matrix *matrix, uint64_t first, uint64_t count) {
    annb_matrix slice = {.vectors = ann_slice(&matrix->vectors, first, count)};
    uint64_t row_bytes = matrix->vectors.row_bytes;
    if (matrix->vectors.element == ANN_SETS) {
        uint64_t items = matrix->vectors.offsets[first + count];
        slice.data = annb_buffer_slice(&matrix->data, 0, items * sizeof(uint32_t));
        slice.offsets = annb_buffer_slice(&matrix->offsets, first * sizeof(uint64_t),
                                          (count + 1) * sizeof(uint64_t));
    } else {
        slice.data = annb_buffer_slice(&matrix->data, first * row_bytes, count * row_bytes);
    }
    return slice;
}

void annb_matrix_clear(annb_matrix *matrix) {
    annb_buffer_clear(&matrix->data);
    annb_buffer_clear(&matrix->offsets);
    *matrix = (annb_matrix){0};
}

static const char *name_of_bit(uint32_t bit, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (bit == 1U << i) {
            return names[i];
        }
    }
    return "unknown";
}

const char *annb_metric_name(uint32_t metric) {
    static const char *const names[] = {"euclidean", "angular", "ip", "hamming", "jaccard"};
    return name_of_bit(metric, names, ANN_COUNT(names));
}

const char *annb_element_name(uint32_t element) {
    static const char *const names[] = {"f32", "f64", "f16", "i8", "u8", "bits", "sets"};
    return name_of_bit(element, names, ANN_COUNT(names));
}
