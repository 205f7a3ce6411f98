/* Lays rows out in cache lines, and turns the kernels' products into distances. */
#include "common/code_store.h"

#include <math.h>

#include "common/parallel.h"

enum { SCORE_BATCH = 64, ROWS_PER_CHUNK = 1024 };
enum { EXACT_DIMENSIONS = 1024 }; /* Sums of so many products of bytes fit in a float */
/* A correction spans one step of a code. The one value that is left over marks an exception,
 * whose correction goes on with the place of its point. */
enum { CORRECTION_STEPS = 2 * INT8_MAX, EXCEPTION_MARK = 0x80 };

/* Standard deviations in a margin. Two rows are compared with a margin each. */
#define DEVIATIONS 2.5F
/* The relative error that the few float operations of an estimate can add up to. */
#define ROUNDING 0x1p-21F

bool code_store_fit(code_store *self, isa set, uint32_t metric, const ann_vectors *rows) {
    return quantizer_fit(&self->quantizer, set, metric, rows);
}

static bool factors_fit_in_padding(const quantizer *shape) {
    return shape->code_stride - shape->code_bytes >= sizeof(code_factors);
}

static bool has_factors(const quantizer *shape) {
    return shape->element != ANN_BITS;
}

static size_t spare_bytes(const quantizer *shape) {
    return has_factors(shape) && !factors_fit_in_padding(shape) ? sizeof(code_factors) : 0;
}

static size_t point_bytes(const quantizer *shape) {
    return shape->element == ANN_F32 ? shape->point_length * sizeof(float) : 0;
}

bool code_store_reserve(code_store *self, size_t capacity) {
    const quantizer *shape = &self->quantizer;
    size_t point_count = self->corrections.data ? 0 : capacity;
    if (!arena_reserve(&self->points, point_count * point_bytes(shape)) ||
        !arena_reserve(&self->codes, capacity * shape->code_stride)) {
        return false;
    }
    if (spare_bytes(shape) == 0) {
        /* A probe's padding is zero, so what lies in a row's adds nothing to a product. */
        self->factors = (char *)self->codes.data + shape->code_stride - sizeof(code_factors);
        self->factor_stride = shape->code_stride;
        return true;
    }
    bool reserved = arena_reserve(&self->spare_factors, capacity * spare_bytes(shape));
    self->factors = self->spare_factors.data;
    self->factor_stride = sizeof(code_factors);
    return reserved;
}

void code_store_free(code_store *self) {
    quantizer_free(&self->quantizer);
    arena_free(&self->codes);
    arena_free(&self->points);
    arena_free(&self->corrections);
    arena_free(&self->spare_factors);
}

size_t code_store_bytes(const code_store *self, size_t row_count) {
    const quantizer *shape = &self->quantizer;
    size_t finer = self->has_points         ? point_bytes(shape)
                   : self->corrections.data ? shape->code_stride
                                            : 0;
    return row_count * (shape->code_stride + spare_bytes(shape) + finer) +
           self->exception_count * point_bytes(shape);
}

bool probe_allocate(probe *self, const code_store *store) {
    self->is_product = store->quantizer.metric == ANN_IP;
    return encoding_allocate(&self->vector, &store->quantizer) &&
           encoding_allocate(&self->scratch, &store->quantizer);
}

void probe_free(probe *self) {
    encoding_free(&self->vector);
    encoding_free(&self->scratch);
}

static inline uint8_t *code_of(const code_store *self, uint32_t row) {
    return (uint8_t *)self->codes.data + row * self->quantizer.code_stride;
}

static inline code_factors *factors_of(const code_store *self, uint32_t row) {
    return (code_factors *)(self->factors + row * self->factor_stride);
}

static inline float *stored_point(const code_store *self, uint32_t row) {
    return (float *)self->points.data + row * self->quantizer.point_length;
}

static inline uint8_t *correction_of(const code_store *self, uint32_t row) {
    return (uint8_t *)self->corrections.data + row * self->quantizer.code_stride;
}

/* The stored point, or `buffer` with the point restored in it. */
static const float *point_of(const code_store *self, uint32_t row, float *buffer) {
    const quantizer *shape = &self->quantizer;
    code_factors factors = *factors_of(self, row);
    if (self->corrections.data) {
        const uint8_t *correction = correction_of(self, row);
        if (correction[0] == EXCEPTION_MARK) {
            return stored_point(self, ((const uint32_t *)correction)[1]);
        }
        shape->floats->restore_corrected(code_of(self, row), factors.scale, correction,
                                         factors.scale / CORRECTION_STEPS, shape->centre,
                                         shape->dimension, buffer);
        if (quantizer_can_lift(shape)) {
            buffer[shape->dimension] = 0;
        }
        return buffer;
    }
    if (!quantizer_is_exact(shape, factors)) {
        return stored_point(self, row);
    }
    quantizer_restore(shape, code_of(self, row), factors.scale, buffer);
    return buffer;
}

typedef struct {
    const code_store *store;
    float *buffers; /* A point for each thread */
} shrinking;

static void correct_rows(void *context, size_t begin, size_t end, unsigned thread) {
    const shrinking *work = context;
    const code_store *self = work->store;
    const quantizer *shape = &self->quantizer;
    float *rough = work->buffers + thread * shape->point_length;
    for (uint32_t row = begin; row < end; row++) {
        if (correction_of(self, row)[0] != EXCEPTION_MARK) {
            float *point = stored_point(self, row), scale = factors_of(self, row)->scale;
            /* Far from zero, a restored point would be rounded by more than a correction spans. */
            shape->floats->add_scaled(shape->centre, -1, shape->dimension, point);
            memset(rough, 0, shape->dimension * sizeof *rough);
            shape->floats->add_code(code_of(self, row), scale, shape->dimension, rough);
            shape->floats->quantize(point, rough, CORRECTION_STEPS / scale, shape->dimension,
                                    correction_of(self, row));
        }
    }
}

static bool is_exception(const code_store *self, const bool *exceptions, uint32_t row) {
    return exceptions[row] || quantizer_is_void(&self->quantizer, stored_point(self, row));
}

static void keep_exceptions(code_store *self, size_t row_count, const bool *exceptions,
                            char *kept) {
    size_t bytes = point_bytes(&self->quantizer);
    for (uint32_t row = 0; row < row_count; row++) {
        if (is_exception(self, exceptions, row)) {
            memcpy(kept + self->exception_count * bytes, stored_point(self, row), bytes);
            correction_of(self, row)[0] = EXCEPTION_MARK;
            ((uint32_t *)correction_of(self, row))[1] = self->exception_count++;
        }
    }
}

bool code_store_shrink(code_store *self, size_t row_count, const bool *exceptions,
                       unsigned threads) {
    const quantizer *shape = &self->quantizer;
    size_t count = 0;
    for (uint32_t row = 0; row < row_count && !shape->holds_bytes; row++) {
        count += is_exception(self, exceptions, row);
    }
    if (shape->holds_bytes || point_bytes(shape) <= CACHE_LINE || count > row_count / 2) {
        return true;
    }
    arena kept = {0};
    shrinking work = {self, malloc(threads * point_bytes(shape))};
    bool has_memory = work.buffers && arena_reserve(&kept, count * point_bytes(shape)) &&
                      arena_reserve(&self->corrections, row_count * shape->code_stride);
    if (has_memory) {
        keep_exceptions(self, row_count, exceptions, kept.data);
        parallel_for(threads, row_count, ROWS_PER_CHUNK, correct_rows, &work);
        arena_free(&self->points);
        self->points = kept;
        self->has_points = false;
    } else {
        arena_free(&kept);
    }
    free(work.buffers);
    return has_memory;
}

void code_store_put(code_store *self, uint32_t row, const void *vector, probe *from) {
    const quantizer *shape = &self->quantizer;
    quantizer_encode_row(shape, vector, &from->vector);
    memcpy(code_of(self, row), from->vector.code, shape->code_stride);
    if (has_factors(shape)) {
        *factors_of(self, row) = from->vector.factors;
    }
    if (!quantizer_is_exact(shape, from->vector.factors)) {
        memcpy(stored_point(self, row), from->vector.point, point_bytes(shape));
        if (!self->has_points) {
            self->has_points = true;
        }
    }
}

void code_store_get(const code_store *self, uint32_t row, float *vector, probe *scratch) {
    memcpy(vector, point_of(self, row, scratch->scratch.point),
           self->quantizer.dimension * sizeof *vector);
    quantizer_make_row(&self->quantizer, vector);
}

bool code_store_equal(const code_store *self, uint32_t left, uint32_t right, probe *scratch) {
    const quantizer *shape = &self->quantizer;
    if (memcmp(code_of(self, left), code_of(self, right), shape->code_bytes) != 0) {
        return false;
    }
    return shape->element != ANN_F32 ||
           memcmp(point_of(self, left, scratch->vector.point),
                  point_of(self, right, scratch->scratch.point), point_bytes(shape)) == 0;
}

uint32_t probe_hash(const probe *self, const code_store *store) {
    const quantizer *shape = &store->quantizer;
    bool is_exact = quantizer_is_exact(shape, self->vector.factors);
    const uint8_t *bytes = is_exact ? self->vector.code : (const uint8_t *)self->vector.point;
    size_t count = is_exact ? shape->code_stride : point_bytes(shape);
    uint64_t hash = 0;
    for (size_t offset = 0; offset < count; offset += sizeof hash) {
        uint64_t word;
        memcpy(&word, bytes + offset, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15U;
    }
    return hash >> 32;
}

/* A point of one cache line costs no more to fetch than its code. */
void probe_set_precision(probe *self, const code_store *store, bool is_precise) {
    const quantizer *shape = &store->quantizer;
    self->is_precise = is_precise || (point_bytes(shape) == CACHE_LINE && !shape->holds_bytes);
    self->is_product = shape->metric == ANN_IP;
}

void probe_set_query(probe *self, const code_store *store, const void *vector) {
    quantizer_encode_query(&store->quantizer, vector, &self->vector);
    probe_set_precision(self, store, false);
}

void probe_set_start(probe *self, const code_store *store, uint32_t row) {
    memcpy(self->vector.code, code_of(store, row), store->quantizer.code_bytes);
    self->vector.factors = *factors_of(store, row);
    self->is_precise = false;
    self->is_product = false;
}

void probe_set_row(probe *self, const code_store *store, uint32_t row, bool is_precise) {
    const quantizer *shape = &store->quantizer;
    encoding *vector = &self->vector;
    probe_set_start(self, store, row);
    probe_set_precision(self, store, is_precise);
    if (self->is_precise) {
        memmove(vector->point, point_of(store, row, vector->point),
                shape->point_length * sizeof(float));
    }
    if (shape->metric == ANN_IP) {
        encoding_normalize(vector, shape, self->is_precise);
    }
}

void code_store_prefetch(const code_store *self, const probe *from, const uint32_t *rows,
                         size_t count) {
    const quantizer *shape = &self->quantizer;
    bool of_points = from->is_precise && shape->element == ANN_F32 && !shape->holds_bytes;
    bool of_corrections = of_points && self->corrections.data;
    of_points = of_points && !of_corrections;
    const char *base = of_points ? self->points.data : self->codes.data;
    size_t stride = of_points ? point_bytes(shape) : shape->code_stride;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(factors_of(self, rows[i]));
        prefetch_lines(base + rows[i] * stride, stride);
    }
    for (size_t i = 0; of_corrections && i < count; i++) {
        prefetch_lines(correction_of(self, rows[i]), stride);
    }
}

static float measure(const code_store *self, probe *from, uint32_t row) {
    const float_kernels *floats = self->quantizer.floats;
    size_t length = self->quantizer.point_length;
    const float *point = point_of(self, row, from->scratch.point);
    if (from->is_product) {
        return -floats->product(from->vector.point, point, length);
    }
    return floats->squared_distance(from->vector.point, point, length);
}

static inline float estimate(bool is_product, code_factors from, code_factors to,
                             int32_t code_product) {
    float product = from.scale * to.scale * (float)code_product;
    return is_product ? -product : (from.square - product) + (to.square - product);
}

static size_t score_codes(const code_store *self, const probe *from, const uint32_t *rows,
                          size_t count, candidate bound, candidate *restrict results) {
    const quantizer *shape = &self->quantizer;
    int32_t products[SCORE_BATCH];
    shape->compare(from->vector.code, self->codes.data, shape->code_stride, rows, count, products);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        float distance = has_factors(shape) ? estimate(from->is_product, from->vector.factors,
                                                       *factors_of(self, rows[i]), products[i])
                                            : (float)products[i];
        results[kept] = candidate_make(distance, rows[i]);
        kept += results[kept] < bound;
    }
    return kept;
}

size_t code_store_score(const code_store *self, probe *from, const uint32_t *rows, size_t count,
                        candidate bound, candidate *results) {
    size_t kept = 0;
    from->distance_count += count;
    if (from->is_precise) {
        for (size_t i = 0; i < count; i++) {
            results[kept] = candidate_make(measure(self, from, rows[i]), rows[i]);
            kept += results[kept] < bound;
        }
        return kept;
    }
    for (size_t first = 0; first < count; first += SCORE_BATCH) {
        size_t batch = count - first < SCORE_BATCH ? count - first : SCORE_BATCH;
        kept += score_codes(self, from, rows + first, batch, bound, results + kept);
    }
    return kept;
}

bool code_store_is_exact(const code_store *self, const probe *from) {
    const quantizer *shape = &self->quantizer;
    return !has_factors(shape) ||
           (shape->holds_bytes && !self->has_points && shape->dimension <= EXACT_DIMENSIONS &&
            quantizer_is_exact(shape, from->vector.factors));
}

/* Of the error in one coordinate, which is spread evenly over a step of the code. */
static float variance(const quantizer *shape, code_factors factors) {
    return quantizer_is_exact(shape, factors) ? 0 : factors.scale * factors.scale / 12;
}

float code_store_margin(const code_store *self, const probe *from, candidate scored) {
    const quantizer *shape = &self->quantizer;
    if (from->is_precise || !has_factors(shape)) {
        return 0;
    }
    code_factors near = from->vector.factors;
    code_factors far = *factors_of(self, candidate_row(scored));
    if (from->is_product) {
        float both = variance(shape, near) * far.square + variance(shape, far) * near.square;
        return DEVIATIONS * sqrtf(both) + ROUNDING * sqrtf(near.square * far.square);
    }
    float both = variance(shape, near) + variance(shape, far);
    return DEVIATIONS * 2 * sqrtf(both) * sqrtf(fabsf(candidate_distance(scored))) +
           both * (float)shape->dimension + ROUNDING * (near.square + far.square);
}
