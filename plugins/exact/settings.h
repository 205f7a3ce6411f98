/* What is fixed for the life of an exact index. */
#ifndef EXACT_SETTINGS_H
#define EXACT_SETTINGS_H

#include "common/isa.h"

/* The integer sums of the screen and its allowances for rounding hold up to here. */
enum { EXACT_MOST_DIMENSIONS = 65536 };

typedef struct {
    uint32_t metric, element, dimension, column_count;
    unsigned build_threads, batch_threads; /* At least 1 */
    isa instruction_set;
} exact_settings;

#endif
