/* A matrix of floats kept as bytes with a scale for each row, to be multiplied by many vectors. */
#ifndef COMMON_BYTE_TABLE_H
#define COMMON_BYTE_TABLE_H

#include "common/arena.h"
#include "common/byte_matrix.h"
#include "common/float_kernels.h"

/* Starts as all zero. */
typedef struct {
    const byte_matrix_kernels *kernels;
    const float_kernels *floats;
    size_t row_count, length;
    size_t padded_count; /* Whole panels. The rows past `row_count` are zero */
    size_t steps;
    arena panels, scales;
} byte_table;

/* Up to BYTE_QUERY_GROUP vectors in the form that a table multiplies. It belongs to one thread. */
typedef struct {
    size_t count;
    float scales[BYTE_QUERY_GROUP];
    int32_t *words;
    float *zeros;
    uint8_t *code;
} byte_batch;

/* These two return false if memory is short. A batch serves every table of that length. */
bool byte_table_allocate(byte_table *self, isa set, size_t row_count, size_t length);
bool byte_batch_allocate(byte_batch *self, size_t length);
void byte_table_free(byte_table *self);
void byte_batch_free(byte_batch *self);

/* Threads may put different rows at once. A code is signed bytes, padded with zeros to whole steps.
 */
void byte_table_put_code(byte_table *self, size_t row, const uint8_t *code, float scale);
void byte_table_put(byte_table *self, size_t row, const float *values, byte_batch *scratch);

void byte_batch_add_code(byte_batch *self, const byte_table *table, const uint8_t *code,
                         float scale);
void byte_batch_add(byte_batch *self, const byte_table *table, const float *values);

/* Writes `padded_count` products for each vector, and empties the batch. */
void byte_table_multiply(const byte_table *self, byte_batch *batch, float *products);

#endif
