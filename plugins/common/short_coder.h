/* Codes of a few bits for the step from one point to another, which tell how much nearer to a
 * query the step leads.
 *
 * Steps are turned to their principal axes, which are dealt out to groups: the wider the axes, the
 * fewer share a nibble. The narrowest are left out. An estimate is exact for a query at the
 * step's end, and its error grows with the query's distance from there. One table serves all steps.
 */
#ifndef COMMON_SHORT_CODER_H
#define COMMON_SHORT_CODER_H

#include "common/byte_table.h"
#include "common/code_store.h"
#include "common/short_kernels.h"

enum { LINE_BITS = 4 * LINE_GROUPS, MOST_AXES = 1024 };

/* Starts as all zero. */
typedef struct {
    const short_kernels *kernels;
    bool is_product;
    /* Estimates lean towards what is usual. That ranks them better, but none is exact any more. */
    bool hedges;
    size_t lines, axis_count;
    float flatness; /* The median variance of an axis over the mean one */
    uint8_t sizes[MOST_CODE_LINES * LINE_GROUPS];
    byte_table axes;
    float emphasis[MOST_AXES]; /* An axis counts by its width, as queries differ that much in it */
    float origin[MOST_AXES];   /* Taken from every projection, to keep tables small */
    lanes words[MOST_AXES];    /* For steps with emphasis, and of length 1 */
    lanes plain_words[MOST_AXES];
} short_coder;

typedef struct {
    isa set;
    unsigned threads;
    size_t lines; /* Of codes in a block, or 0 for the fewest that reach one of the next two */
    double noise; /* The error in the product of two typical steps of length 1 */
    double bits_per_dimension;
    bool hedges;
    /* Names the two rows of a typical step, from a number below `row_count`. They may be equal. */
    void (*pick_step)(const void *context, size_t number, uint32_t *start, uint32_t *end);
    const void *context;
    size_t row_count;
} short_plan;

/* One thread's memory for queries and for encoding. */
typedef struct {
    probe reader;
    byte_batch batch;
    short_table table;
    float *projections; /* Room for a block and its start */
    lanes *steps, *chosen;
} short_scratch;

/* Steps from one start, as projections. */
typedef struct {
    const float *start;
    size_t count; /* At most BLOCK_ROWS */
    const float *ends[BLOCK_ROWS];
    float squares[BLOCK_ROWS]; /* Of their lengths before the projection */
} short_steps;

/* The build parameter `bits`, and the lines that its argument asks for. */
extern const ann_parameter short_bits_parameter;

static inline size_t short_lines(const ann_value *arguments) {
    return ann_integer(arguments, short_bits_parameter.name) / LINE_BITS;
}

/* The factor by which a code's error grows for a query at this distance from its row. */
static inline float short_reach(const short_coder *self, float distance) {
    return self->is_product ? 1 : sqrtf(fmaxf(distance, 0));
}

/* These two return false if memory is short. */
bool short_coder_fit(short_coder *self, const code_store *store, const short_plan *plan);
bool short_scratch_allocate(short_scratch *self, const short_coder *coder, const code_store *store);
void short_coder_free(short_coder *self);
void short_scratch_free(short_scratch *self);

static inline size_t short_block_bytes(const short_coder *self) {
    return (1 + self->lines) * CACHE_LINE;
}

/* Floats from one projection to the next. */
static inline size_t short_stride(const short_coder *self) {
    return self->axes.padded_count;
}

/* Projects rows of the store, and uses the scratch's `reader` for that. */
void short_coder_project(const short_coder *self, const code_store *store, const uint32_t *rows,
                         size_t count, short_scratch *scratch, float *projections);

/* Fills the scratch's table. */
void short_coder_tabulate(const short_coder *self, short_scratch *scratch, const encoding *query);
/* The error that rounding adds to a product with the scratch's table. */
float short_table_noise(const short_table *table);

/* Writes a whole block. No scan finds its spare rows. */
void short_coder_encode(const short_coder *self, short_scratch *scratch, const short_steps *steps,
                        uint8_t *block);
void short_coder_copy(const short_coder *self, uint8_t *target, size_t target_row,
                      const uint8_t *source, size_t source_row);
/* No scan finds the row afterwards. */
void short_block_erase(uint8_t *block, size_t row);

#endif
