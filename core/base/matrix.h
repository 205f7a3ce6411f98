/* Vectors that lie in buffers, so that a worker can be given them without a copy. */
#ifndef ANNB_BASE_MATRIX_H
#define ANNB_BASE_MATRIX_H

#include <ann/sdk.h>

#include "base/buffer.h"

typedef struct {
    ann_vectors vectors; /* Points into the buffers */
    annb_buffer data;
    annb_buffer offsets; /* ANN_SETS only */
} annb_matrix;

#define annb_auto_matrix __attribute__((cleanup(annb_matrix_clear))) annb_matrix

/* 0 for ANN_SETS. */
uint32_t annb_matrix_row_bytes(uint32_t element, uint32_t dimension);
/* Fills in `vectors`, for buffers that are in place. */
void annb_matrix_shape(annb_matrix *matrix, uint32_t element, uint64_t count, uint32_t dimension);
/* A view that lives as long as the matrix, and needs no clearing. */
annb_matrix annb_matrix_slice(const annb_matrix *matrix, uint64_t first, uint64_t count);
void annb_matrix_clear(annb_matrix *matrix);

/* As ann-benchmarks spells them: "euclidean", "angular", "ip", "hamming", "jaccard". */
const char *annb_metric_name(uint32_t metric);
/* "f32", "f64", "f16", "i8", "u8", "bits", "sets". */
const char *annb_element_name(uint32_t element);

#endif
