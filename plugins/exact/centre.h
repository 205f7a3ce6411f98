/* Chooses the point that is subtracted before encoding. It affects speed, never an answer. */
#ifndef EXACT_CENTRE_H
#define EXACT_CENTRE_H

#include "exact/encode.h"

/* Looks at a few of the vectors, of which there is at least one. Returns false without memory. */
bool centre_choose(const encode_kernels *kernels, const encoding *rules, const ann_vectors *vectors,
                   double *centre);

/* Whether all values are whole numbers, and small enough to add bytes to without rounding. */
bool centre_is_whole(const double *values, size_t count);

#endif
