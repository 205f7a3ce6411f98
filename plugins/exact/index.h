/* An exact nearest-neighbour index: its answers are those of a plain float64 scan, ties by id.
 *
 * Searches may run beside each other and beside one writer. NULL or false means that memory ran
 * out, and leaves the index as it was. */
#ifndef EXACT_INDEX_H
#define EXACT_INDEX_H

#include "common/archive.h"
#include "exact/settings.h"

typedef struct exact_index exact_index;
/* Scratch space for one search at a time. */
typedef struct exact_client exact_client;

exact_index *exact_create(const exact_settings *settings);
void exact_destroy(exact_index *index);
const exact_settings *exact_settings_of(const exact_index *index);
uint64_t exact_memory(exact_index *index);
/* Saves an index that has had rows, or loads into a new one. Nothing may run beside it. */
archive_transfer exact_transfer;

bool exact_insert(exact_index *index, const ann_rows *rows);
/* Costs one pass over the index's ids. Ids that it lacks are ignored. */
bool exact_remove(exact_index *index, const ann_id *ids, uint64_t count);

exact_client *exact_open(exact_index *index);
void exact_close(exact_client *client);
exact_index *exact_index_of(const exact_client *client);

/* Writes up to k ids for query i from ids[i * k] on. `filter` may be NULL. */
bool exact_search(exact_client *client, const ann_vectors *queries, uint32_t k,
                  const ann_filter *filter, ann_id *ids);

#endif
