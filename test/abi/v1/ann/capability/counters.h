/* The capability to count the work that queries do. */
#ifndef ANN_CAPABILITY_COUNTERS_H
#define ANN_CAPABILITY_COUNTERS_H

#include "../base.h"

#define ANN_CAPABILITY_COUNTERS "counters/1"

/* The counter behind the metric `distcomps`. */
#define ANN_COUNTER_DISTANCES "dist_comps"

#define ANN_MOST_COUNTERS 32U

typedef struct ann_counters_v1 {
    uint32_t size;
    uint32_t count;           /* At most ANN_MOST_COUNTERS */
    const char *const *names; /* Required, and distinct */
    /* Required. Writes `count` running totals of this client's queries. No other call runs
     * meanwhile. */
    void (*read)(void *client, uint64_t *totals);
} ann_counters_v1;

ANN_PIN_FIELD(ann_counters_v1, count, 4);
ANN_PIN_FIELD(ann_counters_v1, names, 8);
ANN_PIN_FIELD(ann_counters_v1, read, 16);

#endif
