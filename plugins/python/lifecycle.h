/* The calls of the ABI that make, change, inspect and end an index. */
#ifndef PYTHON_LIFECYCLE_H
#define PYTHON_LIFECYCLE_H

#include <ann/sdk.h>

ann_status lifecycle_create(const ann_setup *setup, void **index, ann_message *error);
void lifecycle_destroy(void *index);
ann_status lifecycle_fit(void *index, const ann_rows *rows, ann_message *error);
ann_status lifecycle_load(void *index, const char *folder, const ann_rows *rows,
                          ann_message *error);
ann_status lifecycle_save(void *index, const char *folder, ann_message *error);
ann_status lifecycle_configure(void *index, const ann_value *arguments, ann_message *error);

ann_status lifecycle_open_client(void *index, void **client, ann_message *error);
void lifecycle_close_client(void *client);

ann_status lifecycle_insert(void *client, const ann_rows *rows, ann_message *error);
ann_status lifecycle_remove(void *client, const ann_id *ids, uint64_t count, ann_message *error);

uint64_t lifecycle_memory_usage(void *index);
void lifecycle_label(void *index, ann_message *label);
void lifecycle_count_distances(void *client, uint64_t *totals);

#endif
