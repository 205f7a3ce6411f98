/* Projects vectors, makes the tables of queries, and encodes steps. */
#include "common/short_coder.h"

#include <math.h>
#include <stdlib.h>

#include "common/sizes.h"

/* A code that agrees less than this with its step says nothing of it, and gets no steeper slope. */
#define LEAST_AGREEMENT 0.05F
/* A hedged estimate is exact this far along its step, and believes this share of its code. */
#define HEDGED_ANCHOR 0.45F
#define HEDGED_SLOPE 0.8F

bool short_scratch_allocate(short_scratch *self, const short_coder *coder,
                            const code_store *store) {
    size_t group_count = coder->lines * LINE_GROUPS;
    *self = (short_scratch){
        .table = {.lines = coder->lines,
                  .entries = aligned_alloc(CACHE_LINE, group_count * GROUP_WORDS),
                  .products = aligned_alloc(CACHE_LINE, group_count * sizeof(lanes))},
        .projections = malloc((BLOCK_ROWS + 1) * short_stride(coder) * sizeof(float)),
        .steps = aligned_alloc(CACHE_LINE, coder->axis_count * sizeof(lanes)),
        .chosen = aligned_alloc(CACHE_LINE, coder->axis_count * sizeof(lanes)),
    };
    return self->table.entries && self->table.products && self->projections && self->steps &&
           self->chosen && byte_batch_allocate(&self->batch, coder->axes.length) &&
           probe_allocate(&self->reader, store);
}

void short_scratch_free(short_scratch *self) {
    probe_free(&self->reader);
    byte_batch_free(&self->batch);
    free(self->table.entries);
    free(self->table.products);
    free(self->projections);
    free(self->steps);
    free(self->chosen);
}

void short_coder_free(short_coder *self) {
    byte_table_free(&self->axes);
}

static void add_to_batch(const short_coder *self, short_scratch *scratch, const encoding *vector) {
    byte_batch_add_code(&scratch->batch, &self->axes, vector->code, vector->factors.scale);
}

static void project_batch(const short_coder *self, short_scratch *scratch, float *projections) {
    size_t count = scratch->batch.count;
    byte_table_multiply(&self->axes, &scratch->batch, projections);
    for (size_t i = 0; i < count; i++) {
        self->axes.floats->add_scaled(self->origin, -1, self->axis_count,
                                      projections + i * short_stride(self));
    }
}

void short_coder_project(const short_coder *self, const code_store *store, const uint32_t *rows,
                         size_t count, short_scratch *scratch, float *projections) {
    for (size_t first = 0; first < count; first += BYTE_QUERY_GROUP) {
        for (size_t i = first; i < smaller(first + BYTE_QUERY_GROUP, count); i++) {
            probe_set_start(&scratch->reader, store, rows[i]);
            add_to_batch(self, scratch, &scratch->reader.vector);
        }
        project_batch(self, scratch, projections + first * short_stride(self));
    }
}

float short_table_noise(const short_table *table) {
    return table->step * sqrtf((float)table->lines * LINE_GROUPS / 12);
}

void short_coder_tabulate(const short_coder *self, short_scratch *scratch, const encoding *query) {
    add_to_batch(self, scratch, query);
    project_batch(self, scratch, scratch->projections);
    self->kernels->tabulate(scratch->projections, self->plain_words, self->sizes, &scratch->table);
}

/* Rounds to the upper half of a float. */
static uint16_t shorten(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits + 0x8000) >> 16;
}

static float lengthen(uint16_t half) {
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Leaves each step, with emphasis and of length 1, in the scratch. Writes what its length was. */
static void gather_steps(const short_coder *self, const short_steps *steps,
                         lanes *restrict gathered, float *restrict lengths) {
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        const float *end = row < steps->count ? steps->ends[row] : steps->start;
        for (size_t axis = 0; axis < self->axis_count; axis++) {
            gathered[axis][row] = end[axis];
        }
    }
    lanes squares = {0}, factors;
    for (size_t axis = 0; axis < self->axis_count; axis++) {
        float start = steps->start[axis], emphasis = self->emphasis[axis];
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            gathered[axis][row] = (gathered[axis][row] - start) * emphasis;
            squares[row] += gathered[axis][row] * gathered[axis][row];
        }
    }
    for (size_t row = 0; row < BLOCK_ROWS; row++) {
        lengths[row] = sqrtf(squares[row]);
        factors[row] = lengths[row] > SMALLEST_SCALE ? 1 / lengths[row] : 0;
    }
    for (size_t axis = 0; axis < self->axis_count; axis++) {
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            gathered[axis][row] *= factors[row];
        }
    }
}

static void write_codes(const short_coder *self, short_scratch *scratch, uint8_t *lines) {
    const short_kernels *kernels = self->kernels;
    memset(lines, 0, self->lines * CACHE_LINE);
    for (size_t group = 0, axis = 0; axis < self->axis_count; axis += self->sizes[group++]) {
        uint8_t codes[BLOCK_ROWS];
        kernels->assign(scratch->steps + axis, self->words + axis, self->sizes[group], codes,
                        scratch->chosen + axis);
        uint8_t *bytes =
            lines + group / LINE_GROUPS * CACHE_LINE + group % LINE_BYTES * kernels->byte_step;
        unsigned shift = group % LINE_GROUPS < LINE_BYTES ? 0 : 4;
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            bytes[row * kernels->row_step] |= codes[row] << shift;
        }
    }
}

/* The slope makes the code's error perpendicular to its step. `along` is the code's product with
 * the step, and `at_start` with the step's start. */
static short_factors make_factors(const short_coder *self, float square, float along,
                                  float at_start) {
    float scale = square > 0 ? square / fmaxf(along, LEAST_AGREEMENT * sqrtf(square)) : 0;
    if (self->is_product) {
        return (short_factors){shorten(-scale), 0};
    }
    float anchor = self->hedges ? HEDGED_ANCHOR : 1;
    uint16_t slope = shorten(-2 * scale * (self->hedges ? HEDGED_SLOPE : 1));
    float rise = square * (1 - 2 * anchor) - lengthen(slope) * (at_start + anchor * along);
    return (short_factors){slope, shorten(rise)};
}

void short_coder_encode(const short_coder *self, short_scratch *scratch, const short_steps *steps,
                        uint8_t *block) {
    lanes lengths, at_start = {0}, along = {0};
    gather_steps(self, steps, scratch->steps, lengths);
    write_codes(self, scratch, block + CACHE_LINE);
    for (size_t axis = 0; axis < self->axis_count; axis++) {
        float plain = 1 / self->emphasis[axis], start = steps->start[axis];
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            float word = scratch->chosen[axis][row] * plain;
            at_start[row] += word * start;
            along[row] += word * (scratch->steps[axis][row] * plain);
        }
    }
    for (size_t row = 0; row < steps->count; row++) {
        ((short_factors *)block)[row] =
            make_factors(self, steps->squares[row], along[row] * lengths[row], at_start[row]);
    }
    for (size_t row = steps->count; row < BLOCK_ROWS; row++) {
        short_block_erase(block, row);
    }
}

void short_coder_copy(const short_coder *self, uint8_t *target, size_t target_row,
                      const uint8_t *source, size_t source_row) {
    ((short_factors *)target)[target_row] = ((const short_factors *)source)[source_row];
    size_t row_step = self->kernels->row_step;
    for (size_t byte = 0; byte < self->lines * LINE_BYTES; byte++) {
        size_t offset =
            (1 + byte / LINE_BYTES) * CACHE_LINE + byte % LINE_BYTES * self->kernels->byte_step;
        target[offset + target_row * row_step] = source[offset + source_row * row_step];
    }
}

void short_block_erase(uint8_t *block, size_t row) {
    ((short_factors *)block)[row] = (short_factors){0, shorten(INFINITY)};
}
