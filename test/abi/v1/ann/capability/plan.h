/* The capability to tell whether queries use the vector index, where a planner might scan. */
#ifndef ANN_CAPABILITY_PLAN_H
#define ANN_CAPABILITY_PLAN_H

#include "filter.h"

#define ANN_CAPABILITY_PLAN "plan/1"

typedef struct ann_plan_v1 {
    uint32_t size;
    uint32_t reserved;
    /* Required. Explains, for one query, the very statement that this client has just been timed
     * on, while no other call runs. `filter` may be NULL. Sets `index_used` to 0 or 1, and puts the
     * plan's text in `plan`; or, on failure, the cause. */
    ann_status (*explain)(void *client, const ann_vectors *query, uint32_t k,
                          const ann_filter *filter, uint32_t *index_used, ann_message *plan);
} ann_plan_v1;

ANN_PIN_FIELD(ann_plan_v1, explain, 8);

#endif
