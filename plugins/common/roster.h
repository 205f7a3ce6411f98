/* The ids and attribute columns of numbered rows, and which rows pass a filter. */
#ifndef COMMON_ROSTER_H
#define COMMON_ROSTER_H

#include <ann/sdk.h>
#include <stdatomic.h>

#include "common/column_index.h"
#include "common/row_table.h"

#define REMOVED UINT32_MAX

typedef struct {
    _Atomic uint32_t id;        /* Or REMOVED */
    _Atomic uint32_t next_twin; /* A row with the same vector that this one stands for, or NO_ROW */
    int64_t columns[];
} row_record;

/* Starts as all zero. Only `roster_remove` may run beside readers. */
typedef struct {
    arena records;
    size_t record_bytes;
    uint32_t column_count;
    column_index *columns;
    row_table rows_by_id;
    size_t row_count, capacity;  /* Free rows count too */
    atomic_size_t removed_count; /* Since the last tidying, as is the next */
    size_t added_count;
} roster;

/* These two return false if memory is short. Reserving may move the records. */
bool roster_init(roster *self, uint32_t column_count);
bool roster_reserve(roster *self, size_t capacity);
void roster_free(roster *self);
size_t roster_bytes(const roster *self);

/* Gives the row the id and the columns at a position of the source, and no twin. */
void roster_add(roster *self, uint32_t row, const ann_rows *source, size_t position);
/* Returns the row that had this id, or NO_ROW. It may be added again only after a tidying. */
uint32_t roster_remove(roster *self, ann_id id);

/* Tidying reads every row, so it waits until enough was written to pay for that. */
bool roster_is_untidy(const roster *self, size_t further_writes);
/* Sorts the columns, and drops the removed rows from them. */
void roster_tidy(roster *self);

/* About how many rows pass. */
size_t roster_estimate(const roster *self, const ann_filter *filter);
/* Writes the rows that pass the filter, which may be NULL, and returns how many. Some may have been
 * removed. */
size_t roster_list(const roster *self, const ann_filter *filter, uint32_t *rows);

static inline row_record *roster_record(const roster *self, uint32_t row) {
    return (row_record *)((char *)self->records.data + row * self->record_bytes);
}

/* The row's id if it is there and passes the filter, which may be NULL; else REMOVED. */
static inline uint32_t roster_admit(const roster *self, uint32_t row, const ann_filter *filter) {
    const row_record *record = roster_record(self, row);
    uint32_t id = record->id;
    return !filter || record->columns[filter->column] < filter->below ? id : REMOVED;
}

#endif
