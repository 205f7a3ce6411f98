/* Takes the median of each dimension, which an outlier cannot move as it would the mean. */
#include "exact/centre.h"

#include <math.h>
#include <stdlib.h>

#include "common/sizes.h"

enum { SAMPLE_ROWS = 63 };

static double median(const double *values, size_t count, size_t stride) {
    double sorted[SAMPLE_ROWS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && sorted[place - 1] > values[i * stride]; place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = values[i * stride];
    }
    return sorted[count / 2];
}

bool centre_is_whole(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fabs(values[i]) > INT32_MAX || values[i] != (int32_t)values[i]) {
            return false;
        }
    }
    return true;
}

/* Whole numbers that fill most of a byte are encoded without loss only from its middle. */
static bool find_byte_middle(const double *values, size_t count, double *middle) {
    double lowest = INFINITY, highest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    *middle = lowest < 0 ? 0 : -INT8_MIN;
    return highest - lowest > INT8_MAX && lowest - *middle >= INT8_MIN &&
           highest - *middle <= INT8_MAX && centre_is_whole(values, count);
}

bool centre_choose(const encode_kernels *kernels, const encoding *rules, const ann_vectors *vectors,
                   double *centre) {
    size_t wanted = smaller(SAMPLE_ROWS, vectors->count), dimension = rules->dimension;
    double *sample = calloc(wanted * dimension, sizeof *sample);
    if (!sample) {
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < wanted; i++) {
        const void *row = ann_row(vectors, i * vectors->count / wanted);
        count += kernels->read(rules, row, sample + count * dimension);
    }
    double middle = 0;
    bool are_bytes =
        rules->metric == ANN_EUCLIDEAN && find_byte_middle(sample, count * dimension, &middle);
    for (size_t i = 0; i < dimension; i++) {
        centre[i] = are_bytes ? middle : median(sample + i, count, dimension);
    }
    free(sample);
    return true;
}
