/* Fits a short coder to a sample of steps: its axes, their groups, and the words of each group. */
#include <math.h>
#include <stdlib.h>

#include "common/axes.h"
#include "common/candidate.h"
#include "common/parallel.h"
#include "common/short_coder.h"
#include "common/sizes.h"

enum { LARGEST_GROUP = 8, MOST_GROUPS = MOST_CODE_LINES * LINE_GROUPS, ROUNDS = 10 };
enum { MOST_STEPS = 8192, MOST_BLOCKS = 256, ORIGIN_ROWS = 256 };

enum { MODEST_LINES = 4 }; /* Are not too many for any dimension */

/* An axis that is narrower than this share of the widest holds only rounding errors. */
#define NARROWEST 1e-3F

typedef struct {
    short_coder *coder;
    const short_plan *plan;
    const code_store *store;
    size_t length, step_count, found_count;
    float *steps, *axes, *coordinates;
    candidate ranking[MOST_AXES]; /* The axes that were found, by their negated variances */
    size_t block_count;
    lanes *blocks; /* The steps as the coder will see them */
} training;

const ann_parameter short_bits_parameter = {
    .size = sizeof(ann_parameter),
    .type = ANN_INTEGER,
    .name = "bits",
    .flags = ANN_FOR_BUILD,
    .default_value = "0",
    .choices = "[0, 32, 64, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024, 1536, 2048]",
    .help = "Of each short code; 0 lets the data decide",
};

static double variance(const training *self, size_t rank) {
    return -candidate_distance(self->ranking[rank]);
}

/* Each is made of length 1, so that a few long steps do not decide the axes. */
static bool sample_steps(const training *self) {
    const float_kernels *floats = self->store->quantizer.floats;
    probe reader = {0};
    bool has_memory = probe_allocate(&reader, self->store);
    for (size_t i = 0; has_memory && i < self->step_count; i++) {
        uint32_t ends[2];
        self->plan->pick_step(self->plan->context, i * self->plan->row_count / self->step_count,
                              &ends[0], &ends[1]);
        float *step = self->steps + i * self->length;
        for (size_t end = 0; end < 2; end++) {
            probe_set_start(&reader, self->store, ends[end]);
            float scale = reader.vector.factors.scale;
            floats->add_code(reader.vector.code, end ? scale : -scale, self->length, step);
        }
        floats_normalize(floats, step, self->length, SMALLEST_SCALE);
    }
    probe_free(&reader);
    return has_memory;
}

static void rank_axes(training *self) {
    const float_kernels *floats = self->store->quantizer.floats;
    size_t count = self->step_count;
    for (size_t axis = 0; axis < self->found_count; axis++) {
        double square = floats->squared_length(self->coordinates + axis * count, count);
        self->ranking[axis] = candidate_make((float)-fmax(square / (double)count, 0x1p-30), axis);
    }
    candidates_sort(self->ranking, self->found_count);
}

/* The share of their variance that this many normal axes lose in one nibble. */
static double distortion(size_t size) {
    return exp2(-8.0 / (double)size) * (1 + 1.45 / (double)size);
}

/* losses[g][a] is the least loss of the first a axes in g groups, the last of which has
 * last_sizes[g][a] of them. Queries and steps vary alike, so an axis weighs its variance squared.
 */
typedef struct {
    double weights_before[MOST_AXES + 1];
    double losses[MOST_GROUPS + 1][MOST_AXES + 1];
    uint8_t last_sizes[MOST_GROUPS + 1][MOST_AXES + 1];
} groupings;

/* Fills in one more group. Returns the number of axes with which these groups lose least. */
static size_t add_group(groupings *all, size_t groups, size_t axis_count) {
    const double *before = all->weights_before;
    double *losses = all->losses[groups];
    double distortions[LARGEST_GROUP + 1] = {0};
    for (size_t size = 1; size <= LARGEST_GROUP; size++) {
        distortions[size] = distortion(size);
    }
    size_t best = 1;
    for (size_t end = 1; end <= axis_count; end++) {
        losses[end] = INFINITY;
        for (size_t size = 0; size <= smaller(LARGEST_GROUP, end); size++) {
            double earlier =
                groups == 1 && end > size ? INFINITY : all->losses[groups - 1][end - size];
            double loss = earlier + distortions[size] * (before[end] - before[end - size]);
            if (loss < losses[end]) {
                losses[end] = loss;
                all->last_sizes[groups][end] = size;
            }
        }
        best = losses[end] - before[end] < losses[best] - before[best] ? end : best;
    }
    return best;
}

/* `loss` is the variance of the error of a product between steps of length 1. */
static bool are_enough(const training *self, size_t lines, double loss) {
    if (self->plan->lines) {
        return lines == self->plan->lines;
    }
    return sqrt(loss) <= self->plan->noise ||
           (lines >= MODEST_LINES &&
            (double)(lines * LINE_BITS) >= self->plan->bits_per_dimension * (double)self->length);
}

/* Chooses the coder's lines, axis count and sizes. */
static bool deal_axes(const training *self) {
    groupings *all = calloc(1, sizeof *all);
    if (!all) {
        return false;
    }
    short_coder *coder = self->coder;
    for (size_t rank = 0; rank < self->found_count; rank++) {
        all->weights_before[rank + 1] = all->weights_before[rank] + pow(variance(self, rank), 2);
    }
    double total = all->weights_before[self->found_count];
    size_t groups = 0, end = 0;
    for (bool is_enough = false; !is_enough && groups < MOST_GROUPS;) {
        end = add_group(all, ++groups, self->found_count);
        double loss = all->losses[groups][end] + total - all->weights_before[end];
        is_enough = groups % LINE_GROUPS == 0 && are_enough(self, groups / LINE_GROUPS, loss);
    }
    coder->lines = groups / LINE_GROUPS;
    coder->axis_count = end;
    for (; groups > 0; end -= coder->sizes[groups]) {
        groups--;
        coder->sizes[groups] = all->last_sizes[groups + 1][end];
    }
    free(all);
    return true;
}

static void gather_blocks(const training *self) {
    short_coder *coder = self->coder;
    size_t count = self->step_count;
    for (size_t axis = 0; axis < coder->axis_count; axis++) {
        coder->emphasis[axis] =
            fmaxf((float)sqrt(variance(self, axis) / variance(self, 0)), NARROWEST);
    }
    for (size_t row = 0; row < self->block_count * BLOCK_ROWS; row++) {
        lanes *block = self->blocks + row / BLOCK_ROWS * coder->axis_count;
        float square = 0;
        for (size_t axis = 0; axis < coder->axis_count; axis++) {
            float value =
                self->coordinates[candidate_row(self->ranking[axis]) * count + row % count] *
                coder->emphasis[axis];
            block[axis][row % BLOCK_ROWS] = value;
            square += value * value;
        }
        for (size_t axis = 0; axis < coder->axis_count; axis++) {
            block[axis][row % BLOCK_ROWS] /= sqrtf(square) + SMALLEST_SCALE;
        }
    }
}

/* One round of k-means. */
static void improve_words(const training *self, size_t first, size_t size) {
    const short_coder *coder = self->coder;
    lanes *words = self->coder->words + first;
    lanes sums[LARGEST_GROUP] = {0}, counts = {0}, chosen[LARGEST_GROUP];
    for (size_t block = 0; block < self->block_count; block++) {
        const lanes *rows = self->blocks + block * coder->axis_count + first;
        uint8_t codes[BLOCK_ROWS];
        coder->kernels->assign(rows, words, size, codes, chosen);
        for (size_t row = 0; row < BLOCK_ROWS; row++) {
            counts[codes[row]]++;
            for (size_t axis = 0; axis < size; axis++) {
                sums[axis][codes[row]] += rows[axis][row];
            }
        }
    }
    for (size_t axis = 0; axis < size; axis++) {
        for (size_t word = 0; word < GROUP_WORDS; word++) {
            words[axis][word] =
                counts[word] > 0 ? sums[axis][word] / counts[word] : words[axis][word];
            self->coder->plain_words[first + axis][word] =
                words[axis][word] / coder->emphasis[first + axis];
        }
    }
}

static void train_groups(void *context, size_t begin, size_t end, unsigned thread) {
    const training *self = context;
    short_coder *coder = self->coder;
    for (size_t group = 0, first = 0; group < end; first += coder->sizes[group++]) {
        if (group >= begin) {
            memcpy(coder->words + first, self->blocks + first, coder->sizes[group] * sizeof(lanes));
            for (unsigned round = 0; round < ROUNDS; round++) {
                improve_words(self, first, coder->sizes[group]);
            }
        }
    }
}

static bool keep_axes(const training *self) {
    short_coder *coder = self->coder;
    byte_batch scratch;
    bool has_memory =
        byte_batch_allocate(&scratch, self->length) &&
        byte_table_allocate(&coder->axes, self->plan->set, coder->axis_count, self->length);
    for (size_t axis = 0; has_memory && axis < coder->axis_count; axis++) {
        byte_table_put(&coder->axes, axis,
                       self->axes + candidate_row(self->ranking[axis]) * self->length, &scratch);
    }
    byte_batch_free(&scratch);
    return has_memory;
}

/* Codes are centred already, but for those of bytes. Queries for ip have no centre. */
static bool find_origin(const training *self) {
    short_coder *coder = self->coder;
    if (!self->store->quantizer.holds_bytes) {
        return true;
    }
    short_scratch scratch;
    bool has_memory = short_scratch_allocate(&scratch, coder, self->store);
    float mean[MOST_AXES] = {0};
    for (size_t i = 0; has_memory && i < ORIGIN_ROWS; i++) {
        uint32_t start, end;
        self->plan->pick_step(self->plan->context, i * self->plan->row_count / ORIGIN_ROWS, &start,
                              &end);
        short_coder_project(coder, self->store, &end, 1, &scratch, scratch.projections);
        float weight =
            scratch.reader.vector.factors.scale == 1 ? 1.0F / ORIGIN_ROWS : 0; /* Or an outlier */
        coder->axes.floats->add_scaled(scratch.projections, weight, coder->axis_count, mean);
    }
    memcpy(coder->origin, mean, sizeof mean);
    short_scratch_free(&scratch);
    return has_memory;
}

static bool train(training *self) {
    const short_plan *plan = self->plan;
    axes_sample sample = {plan->set, plan->threads, self->steps, self->step_count, self->length};
    if (!sample_steps(self) ||
        !axes_find(&sample, self->found_count, self->axes, self->coordinates)) {
        return false;
    }
    rank_axes(self);
    if (!deal_axes(self)) {
        return false;
    }
    size_t middle = smaller(self->length / 2, self->found_count - 1);
    self->coder->flatness = (float)(variance(self, middle) * (double)self->length);
    gather_blocks(self);
    parallel_for(plan->threads, self->coder->lines * LINE_GROUPS, 1, train_groups, self);
    return keep_axes(self) && find_origin(self);
}

bool short_coder_fit(short_coder *self, const code_store *store, const short_plan *plan) {
    const quantizer *shape = &store->quantizer;
    self->kernels = ISA_SELECT(short_kernels, plan->set);
    self->hedges = plan->hedges;
    self->is_product = shape->metric == ANN_IP;
    size_t step_count = smaller(plan->row_count, MOST_STEPS);
    size_t found_count = smaller(smaller(shape->dimension, MOST_AXES), step_count);
    size_t block_count = smaller(divide_up(step_count, BLOCK_ROWS), MOST_BLOCKS);
    training work = {
        .coder = self,
        .plan = plan,
        .store = store,
        .length = shape->dimension,
        .step_count = step_count,
        .steps = calloc(step_count * shape->dimension, sizeof(float)),
        .found_count = found_count,
        .axes = malloc(found_count * shape->dimension * sizeof(float)),
        .coordinates = malloc(found_count * step_count * sizeof(float)),
        .block_count = block_count,
        .blocks = malloc(block_count * found_count * sizeof(lanes)),
    };
    bool has_memory = work.steps && work.axes && work.coordinates && work.blocks && train(&work);
    free(work.steps);
    free(work.axes);
    free(work.coordinates);
    free(work.blocks);
    return has_memory;
}
