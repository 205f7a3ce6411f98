/* The capability to search among the rows that pass a predicate. */
#ifndef ANN_CAPABILITY_FILTER_H
#define ANN_CAPABILITY_FILTER_H

#include "../vectors.h"

#define ANN_CAPABILITY_FILTER "filter/1"

/* A row passes when its value in `column`, one of setup->column_count, is less than `below`. It may
 * be that none does. Other kinds of predicate will be other capabilities. */
typedef struct ann_filter {
    uint64_t column;
    int64_t below;
} ann_filter;

typedef struct ann_filter_v1 {
    uint32_t size;
    uint32_t reserved;
    /* Required. As the table's `query`, without a `prepare_query` before it. An index on a column
     * may be built in `fit`, but which rows pass must not be remembered from one query to the next:
     * in service, each query brings its own predicate. */
    ann_status (*query)(void *client, const ann_vectors *query, uint32_t k,
                        const ann_filter *filter, ann_id *ids, ann_message *error);
} ann_filter_v1;

ANN_PIN_FIELD(ann_filter, below, 8);
ANN_PIN_SIZE(ann_filter, 16);
ANN_PIN_FIELD(ann_filter_v1, query, 8);

#endif
