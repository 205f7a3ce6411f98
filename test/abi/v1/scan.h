/* The frozen plugin's index: a plain scan, for every metric and element. Never edit this file. */
#include <ann/sdk.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    uint32_t metric;
    size_t dimension, width, count;
    double *numbers;
    int64_t *labels; /* `width` for each row: its id, and then its columns */
} scan;

static double from_half(uint16_t half) {
    int exponent = half >> 10 & 31;
    double size = exponent ? ldexp(1024 + (half & 1023), exponent - 25) : ldexp(half & 1023, -24);
    return half >> 15 ? -size : size;
}

static double number_at(uint32_t element, const void *row, size_t i) {
    switch (element) {
    case ANN_F32:
        return ((const float *)row)[i];
    case ANN_F64:
        return ((const double *)row)[i];
    case ANN_F16:
        return from_half(((const uint16_t *)row)[i]);
    case ANN_I8:
        return ((const int8_t *)row)[i];
    case ANN_U8:
        return ((const uint8_t *)row)[i];
    default:
        return ((const uint8_t *)row)[i / 8] >> (7 - i % 8) & 1;
    }
}

static void widen(const ann_vectors *vectors, uint64_t position, double *numbers) {
    const void *row = ann_row(vectors, position);
    int is_set = vectors->element == ANN_SETS;
    for (size_t i = 0; i < vectors->dimension; i++) {
        numbers[i] = is_set ? 0 : number_at(vectors->element, row, i);
    }
    for (size_t i = 0; is_set && i < vectors->offsets[position + 1] - vectors->offsets[position];
         i++) {
        numbers[((const uint32_t *)row)[i]] = 1;
    }
}

static double distance_of(const scan *self, const double *a, const double *b) {
    double ab = 0, aa = 0, bb = 0;
    for (size_t i = 0; i < self->dimension; i++) {
        ab += a[i] * b[i];
        aa += a[i] * a[i];
        bb += b[i] * b[i];
    }
    switch (self->metric) {
    case ANN_IP:
        return -ab;
    case ANN_ANGULAR:
        return aa * bb > 0 ? 1 - ab / sqrt(aa * bb) : 1;
    case ANN_JACCARD:
        return aa + bb > 0 ? 1 - ab / (aa + bb - ab) : 1;
    default: /* On bits this is Hamming's distance, and on numbers the square of Euclid's. */
        return aa + bb - 2 * ab;
    }
}

static void *resized(void *memory, size_t bytes) {
    if (!(memory = realloc(memory, bytes))) {
        abort();
    }
    return memory;
}

static void scan_reserve(scan *self, size_t count) {
    self->numbers = resized(self->numbers, count * self->dimension * sizeof(double));
    self->labels = resized(self->labels, count * self->width * sizeof(int64_t));
}

static void scan_add(scan *self, const ann_rows *rows) {
    scan_reserve(self, self->count + rows->vectors->count);
    for (uint64_t i = 0; i < rows->vectors->count; i++, self->count++) {
        int64_t *labels = self->labels + self->count * self->width;
        widen(rows->vectors, i, self->numbers + self->count * self->dimension);
        labels[0] = rows->ids[i];
        for (uint32_t column = 0; column < rows->column_count; column++) {
            labels[1 + column] = rows->columns[column][i];
        }
    }
}

/* Whether the row was there. The last row takes its place. */
static int scan_remove(scan *self, ann_id id) {
    for (size_t row = 0; row < self->count; row++) {
        if (self->labels[row * self->width] == id) {
            size_t last = --self->count;
            memmove(self->numbers + row * self->dimension, self->numbers + last * self->dimension,
                    self->dimension * sizeof(double));
            memmove(self->labels + row * self->width, self->labels + last * self->width,
                    self->width * sizeof(int64_t));
            return 1;
        }
    }
    return 0;
}

/* Measures the first `most` rows that pass, and counts them. */
static size_t scan_search(const scan *self, const ann_vectors *query, size_t k,
                          const ann_filter *filter, size_t most, ann_id *ids) {
    double *target = resized(NULL, (self->dimension + k) * sizeof(double));
    double *best = target + self->dimension;
    size_t seen = 0;
    widen(query, 0, target);
    for (size_t row = 0; row < self->count && seen < most; row++) {
        const int64_t *labels = self->labels + row * self->width;
        if (filter && labels[1 + filter->column] >= filter->below) {
            continue;
        }
        double distance = distance_of(self, target, self->numbers + row * self->dimension);
        if (seen++ >= k && distance >= best[k - 1]) {
            continue;
        }
        size_t place = seen < k ? seen - 1 : k - 1;
        for (; place > 0 && best[place - 1] > distance; place--) {
            best[place] = best[place - 1];
            ids[place] = ids[place - 1];
        }
        best[place] = distance;
        ids[place] = labels[0];
    }
    free(target);
    return seen;
}
