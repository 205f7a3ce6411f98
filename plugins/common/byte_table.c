/* Rounds rows and vectors to bytes, and scales the kernel's products back. */
#include "common/byte_table.h"

#include <math.h>
#include <stdlib.h>

#include "common/sizes.h"

bool byte_table_allocate(byte_table *self, isa set, size_t row_count, size_t length) {
    size_t panel_count = divide_up(row_count, BYTE_PANEL_ROWS);
    *self = (byte_table){
        .kernels = ISA_SELECT(byte_matrix, set),
        .floats = ISA_SELECT(float_kernels, set),
        .row_count = row_count,
        .length = length,
        .padded_count = panel_count * BYTE_PANEL_ROWS,
        .steps = divide_up(length, BYTE_STEP),
    };
    return arena_reserve(&self->panels, panel_count * byte_panel_bytes(self->steps)) &&
           arena_reserve(&self->scales, self->padded_count * sizeof(float));
}

void byte_table_free(byte_table *self) {
    arena_free(&self->panels);
    arena_free(&self->scales);
}

bool byte_batch_allocate(byte_batch *self, size_t length) {
    size_t steps = divide_up(length, BYTE_STEP);
    *self = (byte_batch){
        .words = calloc(BYTE_QUERY_GROUP * byte_query_words(steps), sizeof *self->words),
        .zeros = calloc(length, sizeof *self->zeros),
        .code = calloc(steps, BYTE_STEP),
    };
    return self->words && self->zeros && self->code;
}

void byte_batch_free(byte_batch *self) {
    free(self->words);
    free(self->zeros);
    free(self->code);
}

/* Leaves the bytes in the batch's `code`, and returns their scale. */
static float round_to_bytes(const byte_table *table, const float *values, byte_batch *batch) {
    float largest = table->floats->largest_deviation(values, batch->zeros, table->length);
    float scale = fmaxf(largest / INT8_MAX, SMALLEST_SCALE);
    table->floats->quantize(values, batch->zeros, 1 / scale, table->length, batch->code);
    return scale;
}

static uint8_t *panel_of(const byte_table *self, size_t row) {
    return (uint8_t *)self->panels.data + row / BYTE_PANEL_ROWS * byte_panel_bytes(self->steps);
}

void byte_table_put_code(byte_table *self, size_t row, const uint8_t *code, float scale) {
    ((float *)self->scales.data)[row] = scale;
    byte_panel_put(panel_of(self, row), self->steps, row % BYTE_PANEL_ROWS, (const int8_t *)code);
}

void byte_table_put(byte_table *self, size_t row, const float *values, byte_batch *scratch) {
    byte_table_put_code(self, row, scratch->code, round_to_bytes(self, values, scratch));
}

void byte_batch_add_code(byte_batch *self, const byte_table *table, const uint8_t *code,
                         float scale) {
    table->kernels->pack_query((const int8_t *)code, table->steps,
                               self->words + self->count * byte_query_words(table->steps));
    self->scales[self->count++] = scale;
}

void byte_batch_add(byte_batch *self, const byte_table *table, const float *values) {
    byte_batch_add_code(self, table, self->code, round_to_bytes(table, values, self));
}

void byte_table_multiply(const byte_table *self, byte_batch *batch, float *products) {
    const float *scales = self->scales.data;
    for (size_t first = 0; first < self->padded_count; first += BYTE_PANEL_ROWS) {
        _Alignas(CACHE_LINE) int32_t dots[BYTE_QUERY_GROUP][BYTE_PANEL_ROWS];
        self->kernels->multiply(panel_of(self, first), self->steps, batch->words, batch->count,
                                dots);
        for (size_t i = 0; i < batch->count; i++) {
            self->floats->scale_sums(dots[i], batch->scales[i], scales + first, BYTE_PANEL_ROWS,
                                     products + i * self->padded_count + first);
        }
    }
    batch->count = 0;
}
