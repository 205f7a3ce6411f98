/* A few rounds of orthogonal iteration on the byte kernel.
 *
 * Any orthogonal axes are right, and better ones only shorten the codes. So this stops long before
 * an eigensolver would, and takes a second where that takes minutes. */
#include "common/axes.h"

#include <math.h>
#include <stdlib.h>

#include "common/parallel.h"
#include "common/random.h"
#include "common/sizes.h"

enum { ROUNDS = 4, AXES_PER_STAGE = 16 };

/* What is left of an axis that the earlier ones account for, but for rounding. */
#define REMNANT 1e-5F

typedef struct {
    byte_batch of_rows, of_columns;
    float *products;
} scratch;

typedef struct {
    const axes_sample *sample;
    byte_table rows, columns;
    scratch *scratches;
    size_t axis_count, stride;
    float *axes; /* Padded to `stride` */
    float *coordinates;
    size_t stage_begin, stage_end; /* The axes being taken out of all later ones */
} search;

static void put_rows(void *context, size_t begin, size_t end, unsigned thread) {
    search *self = context;
    for (size_t row = begin; row < end; row++) {
        byte_table_put(&self->rows, row, self->sample->rows + row * self->sample->length,
                       &self->scratches[thread].of_rows);
    }
}

static void put_columns(void *context, size_t begin, size_t end, unsigned thread) {
    search *self = context;
    const axes_sample *sample = self->sample;
    scratch *own = &self->scratches[thread];
    for (size_t row = 0; row < sample->count; row++) {
        for (size_t column = begin; column < end; column++) {
            own->products[(column - begin) * self->rows.padded_count + row] =
                sample->rows[row * sample->length + column];
        }
    }
    for (size_t column = begin; column < end; column++) {
        byte_table_put(&self->columns, column,
                       own->products + (column - begin) * self->rows.padded_count,
                       &own->of_columns);
    }
}

static void measure(void *context, size_t begin, size_t end, unsigned thread) {
    search *self = context;
    scratch *own = &self->scratches[thread];
    for (size_t axis = begin; axis < end; axis++) {
        byte_batch_add(&own->of_rows, &self->rows, self->axes + axis * self->stride);
    }
    byte_table_multiply(&self->rows, &own->of_rows, own->products);
    for (size_t axis = begin; axis < end; axis++) {
        memcpy(self->coordinates + axis * self->sample->count,
               own->products + (axis - begin) * self->rows.padded_count,
               self->sample->count * sizeof(float));
    }
}

/* Replaces each axis by the sum of the rows, weighted by their coordinates along it. */
static void stretch(void *context, size_t begin, size_t end, unsigned thread) {
    search *self = context;
    scratch *own = &self->scratches[thread];
    measure(self, begin, end, thread);
    for (size_t axis = begin; axis < end; axis++) {
        byte_batch_add(&own->of_columns, &self->columns,
                       self->coordinates + axis * self->sample->count);
    }
    byte_table_multiply(&self->columns, &own->of_columns, self->axes + begin * self->stride);
    for (size_t axis = begin; axis < end; axis++) {
        floats_normalize(self->rows.floats, self->axes + axis * self->stride, self->stride,
                         SMALLEST_SCALE);
    }
}

static void take_out(const search *self, size_t begin, size_t end, float *axis) {
    const float_kernels *floats = self->rows.floats;
    for (size_t earlier = begin; earlier < end; earlier++) {
        const float *other = self->axes + earlier * self->stride;
        floats->add_scaled(other, -floats->product(other, axis, self->stride), self->stride, axis);
    }
}

static void take_out_stage(void *context, size_t begin, size_t end, unsigned thread) {
    const search *self = context;
    for (size_t axis = self->stage_end + begin; axis < self->stage_end + end; axis++) {
        take_out(self, self->stage_begin, self->stage_end, self->axes + axis * self->stride);
    }
}

/* Gram and Schmidt's process, in stages that stay in the cache. */
static void make_orthogonal(search *self) {
    for (self->stage_end = 0; self->stage_end < self->axis_count;) {
        size_t begin = self->stage_begin = self->stage_end;
        self->stage_end = smaller(begin + AXES_PER_STAGE, self->axis_count);
        for (size_t axis = begin; axis < self->stage_end; axis++) {
            take_out(self, begin, axis, self->axes + axis * self->stride);
            floats_normalize(self->rows.floats, self->axes + axis * self->stride, self->stride,
                             REMNANT);
        }
        parallel_for(self->sample->threads, self->axis_count - self->stage_end, AXES_PER_STAGE,
                     take_out_stage, self);
    }
}

static void iterate(search *self) {
    const axes_sample *sample = self->sample;
    parallel_for(sample->threads, sample->count, BYTE_PANEL_ROWS, put_rows, self);
    parallel_for(sample->threads, sample->length, BYTE_QUERY_GROUP, put_columns, self);
    uint64_t random = 1;
    for (size_t i = 0; i < self->axis_count * self->stride; i++) {
        self->axes[i] = (float)random_below(&random, UINT8_MAX) - INT8_MAX;
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        parallel_for(sample->threads, self->axis_count, BYTE_QUERY_GROUP, stretch, self);
        make_orthogonal(self);
    }
    parallel_for(sample->threads, self->axis_count, BYTE_QUERY_GROUP, measure, self);
}

static bool allocate(search *self) {
    const axes_sample *sample = self->sample;
    if (!self->scratches ||
        !byte_table_allocate(&self->rows, sample->set, sample->count, sample->length) ||
        !byte_table_allocate(&self->columns, sample->set, sample->length, sample->count)) {
        return false;
    }
    self->stride = self->columns.padded_count;
    self->axes = malloc(self->axis_count * self->stride * sizeof *self->axes);
    bool complete = self->axes;
    for (scratch *own = self->scratches; own < self->scratches + sample->threads; own++) {
        own->products = malloc(BYTE_QUERY_GROUP * self->rows.padded_count * sizeof(float));
        complete = complete && own->products &&
                   byte_batch_allocate(&own->of_rows, sample->length) &&
                   byte_batch_allocate(&own->of_columns, sample->count);
    }
    return complete;
}

bool axes_find(const axes_sample *sample, size_t axis_count, float *axes, float *coordinates) {
    search self = {.sample = sample,
                   .scratches = calloc(sample->threads, sizeof *self.scratches),
                   .axis_count = axis_count};
    self.coordinates = coordinates;
    bool has_memory = allocate(&self);
    if (has_memory) {
        iterate(&self);
    }
    for (size_t axis = 0; has_memory && axis < axis_count; axis++) {
        memcpy(axes + axis * sample->length, self.axes + axis * self.stride,
               sample->length * sizeof *axes);
    }
    for (unsigned thread = 0; self.scratches && thread < sample->threads; thread++) {
        byte_batch_free(&self.scratches[thread].of_rows);
        byte_batch_free(&self.scratches[thread].of_columns);
        free(self.scratches[thread].products);
    }
    free(self.scratches);
    free(self.axes);
    byte_table_free(&self.rows);
    byte_table_free(&self.columns);
    return has_memory;
}
