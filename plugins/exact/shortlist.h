/* The rows that may yet be among one query's k nearest, held back from measuring for as long as
 * there is room, since most of them are ruled out by rows that come later. */
#ifndef EXACT_SHORTLIST_H
#define EXACT_SHORTLIST_H

#include "exact/bound.h"
#include "exact/ceilings.h"
#include "exact/ranking.h"
#include "exact/store.h"

enum { MEASURED_AT_ONCE = 512 };

typedef struct {
    key_range key;
    uint32_t slot;
} waiting_row;

typedef struct {
    ceiling_pool ceilings; /* Its limit is the key that a row must not exceed */
    waiting_row *waiting;
    size_t waiting_count, room;
    ranking best;
    const row_store *store;
    ann_vectors query;
    double shift; /* As key_of takes it */
} shortlist;

/* A shortlist lives in memory of this size, aligned for doubles. */
size_t shortlist_bytes(size_t k);
shortlist shortlist_start(const row_store *store, ann_vectors query, size_t k, void *memory);

/* Drops the rows that the limit has passed, and ranks the others if more than `most` remain. */
void shortlist_thin(shortlist *list, size_t most);

/* May lower the limit. */
static inline void shortlist_add(shortlist *list, uint32_t slot, key_range key) {
    list->waiting[list->waiting_count++] = (waiting_row){key, slot};
    ceilings_add(&list->ceilings, key.upper);
    if (list->waiting_count == list->room) {
        shortlist_thin(list, list->room / 4 * 3);
    }
}

/* Ranks up to MEASURED_AT_ONCE rows at once. */
void shortlist_measure(shortlist *list, const uint32_t *slots, size_t count);

/* Writes up to k ids, nearest first. */
void shortlist_finish(shortlist *list, ann_id *ids);

#endif
