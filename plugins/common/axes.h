/* Orthogonal axes that come close to the principal ones of a sample, widest first. */
#ifndef COMMON_AXES_H
#define COMMON_AXES_H

#include "common/byte_table.h"

typedef struct {
    isa set;
    unsigned threads;
    const float *rows; /* Of `length` floats each, with a mean of about zero */
    size_t count, length;
} axes_sample;

/* Fills the rows of `axes`, which has the sample's length and at most as many rows. An axis is of
 * length 1, or 0 where the sample has no further direction. `coordinates` gets those of every row
 * of the sample along the first axis, then along the second, and so on. Returns false if memory is
 * short. */
bool axes_find(const axes_sample *sample, size_t axis_count, float *axes, float *coordinates);

#endif
