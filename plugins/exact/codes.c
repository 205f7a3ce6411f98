/* Chooses the encodings, and keeps the panels of codes. */
#include "exact/codes.h"

#include <stdlib.h>

#include "common/parallel.h"
#include "common/sizes.h"
#include "exact/centre.h"

enum { ROWS_PER_TASK = 1024 };

typedef struct {
    code_table *codes;
    const encode_kernels *kernels;
    const ann_vectors *vectors;
    size_t first_slot;
    char *buffers; /* Those of each thread */
} encode_job;

void codes_free(code_table *codes) {
    free(codes->centres);
    arena_free(&codes->panels);
}

uint64_t codes_memory(const code_table *codes) {
    return codes->panels.bytes + sizeof *codes->centres * 2 * codes->of_rows.dimension;
}

size_t codes_buffer_bytes(const code_table *codes) {
    size_t count = round_up(codes->of_rows.dimension, CACHE_LINE);
    return count * (sizeof(double) + sizeof(float) + sizeof(int8_t));
}

encode_buffers codes_place_buffers(const code_table *codes, void *memory) {
    size_t count = round_up(codes->of_rows.dimension, CACHE_LINE);
    encode_buffers buffers = {.values = memory};
    buffers.centred = (float *)(buffers.values + count);
    buffers.bytes = (int8_t *)(buffers.centred + count);
    /* The encoder leaves the padding of the last step alone. */
    memset(buffers.bytes, 0, count);
    return buffers;
}

double codes_centre_product(const code_table *codes, const double *values) {
    double product = 0;
    for (size_t i = 0; i < codes->of_rows.dimension; i++) {
        product += codes->centres[i] * values[i];
    }
    return product;
}

/* The reference's rounding is absolute for a cosine, and grows with the whole row for a product. */
static void allow_for_reference(code_table *codes) {
    if (codes->of_rows.metric == ANN_ANGULAR) {
        codes->of_queries.least_error += 0x1p-16;
    } else if (codes->of_rows.metric == ANN_IP) {
        codes->of_rows.least_error += 0x1p-34 * sqrt(codes_centre_product(codes, codes->centres));
    }
}

static bool choose_encodings(code_table *codes, const exact_settings *settings,
                             const encode_kernels *kernels, const ann_vectors *vectors) {
    double *centres = calloc(2 * (size_t)settings->dimension, sizeof *centres);
    encoding rules = {
        .metric = settings->metric,
        .element = settings->element,
        .dimension = settings->dimension,
        .centre = centres,
        .least_error = 0x1p-40,
    };
    if (!centres || !centre_choose(kernels, &rules, vectors, centres)) {
        free(centres);
        return false;
    }
    rules.has_whole_centre = centre_is_whole(centres, settings->dimension);
    codes->centres = centres;
    codes->steps = divide_up(settings->dimension, BYTE_STEP);
    codes->of_rows = codes->of_queries = rules;
    /* Moving the rows changes all of a query's products alike, but moving the query does not. */
    if (settings->metric == ANN_IP) {
        codes->of_queries.centre = centres + settings->dimension;
    }
    allow_for_reference(codes);
    return true;
}

static void put_summary(code_table *codes, size_t slot, code_summary summary) {
    panel_terms *terms = codes_terms(codes, slot);
    size_t row = slot % BYTE_PANEL_ROWS;
    terms->scale[row] = summary.scale;
    terms->error[row] = summary.error;
    terms->squares[row] = summary.squares;
    terms->is_whole[row] = summary.is_whole;
    terms->size[row] = bound_row_size(codes->of_rows.metric, summary);
}

static void encode_rows(void *context, size_t begin, size_t end, unsigned thread) {
    const encode_job *job = context;
    code_table *codes = job->codes;
    encode_buffers buffers =
        codes_place_buffers(codes, job->buffers + thread * codes_buffer_bytes(codes));
    for (size_t i = begin; i < end; i++) {
        size_t slot = job->first_slot + i;
        put_summary(codes, slot,
                    job->kernels->encode(&codes->of_rows, ann_row(job->vectors, i), &buffers));
        byte_panel_put(codes_panel(codes, slot), codes->steps, slot % BYTE_PANEL_ROWS,
                       buffers.bytes);
    }
}

bool codes_write(code_table *codes, const exact_settings *settings, size_t first,
                 const ann_vectors *vectors) {
    encode_job job = {codes, ISA_SELECT(encoder, settings->instruction_set), vectors, first, NULL};
    size_t panels = divide_up(first + vectors->count, BYTE_PANEL_ROWS);
    if ((!codes->centres && !choose_encodings(codes, settings, job.kernels, vectors)) ||
        !arena_reserve(&codes->panels, panels * codes_panel_bytes(codes))) {
        return false;
    }
    job.buffers = aligned_alloc(CACHE_LINE, settings->build_threads * codes_buffer_bytes(codes));
    if (!job.buffers) {
        return false;
    }
    parallel_for(settings->build_threads, vectors->count, ROWS_PER_TASK, encode_rows, &job);
    free(job.buffers);
    return true;
}

void codes_move(code_table *codes, size_t target, size_t source) {
    byte_panel_copy(codes_panel(codes, target), target % BYTE_PANEL_ROWS,
                    codes_panel(codes, source), source % BYTE_PANEL_ROWS, codes->steps);
    put_summary(codes, target, panel_summary(codes_terms(codes, source), source % BYTE_PANEL_ROWS));
}
