/* The calls of the ABI that are timed as queries. */
#ifndef PYTHON_SEARCH_H
#define PYTHON_SEARCH_H

#include <ann/sdk.h>

ann_status search_prepare(void *client, const ann_vectors *queries, uint32_t k, ann_message *error);
ann_status search_one(void *client, const ann_vectors *query, uint32_t k, ann_id *ids,
                      ann_message *error);
ann_status search_filtered(void *client, const ann_vectors *query, uint32_t k,
                           const ann_filter *filter, ann_id *ids, ann_message *error);
ann_status search_batch(void *client, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error);

#endif
