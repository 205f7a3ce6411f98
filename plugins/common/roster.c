/* Keeps the records, the table of ids and the sorted columns in step. */
#include "common/roster.h"

#include <stdlib.h>

enum { ROWS_PER_WRITE = 64 }; /* Tidy when one row in this many was written */

bool roster_init(roster *self, uint32_t column_count) {
    self->record_bytes = sizeof(row_record) + column_count * sizeof(int64_t);
    self->columns = calloc(column_count + 1, sizeof *self->columns);
    self->column_count = self->columns ? column_count : 0;
    return self->columns;
}

bool roster_reserve(roster *self, size_t capacity) {
    bool reserved = arena_reserve(&self->records, capacity * self->record_bytes) &&
                    row_table_reserve(&self->rows_by_id, capacity);
    for (uint32_t column = 0; column < self->column_count; column++) {
        reserved = reserved && column_index_reserve(&self->columns[column], capacity);
    }
    if (reserved) {
        self->capacity = capacity;
    }
    return reserved;
}

void roster_free(roster *self) {
    for (uint32_t column = 0; column < self->column_count; column++) {
        column_index_free(&self->columns[column]);
    }
    free(self->columns);
    arena_free(&self->records);
    row_table_free(&self->rows_by_id);
}

size_t roster_bytes(const roster *self) {
    size_t bytes = self->row_count * self->record_bytes + self->rows_by_id.cells.bytes;
    for (uint32_t column = 0; column < self->column_count; column++) {
        bytes += column_index_bytes(&self->columns[column]);
    }
    return bytes;
}

void roster_add(roster *self, uint32_t row, const ann_rows *source, size_t position) {
    row_record *record = roster_record(self, row);
    record->id = source->ids[position];
    record->next_twin = NO_ROW;
    row_table_add(&self->rows_by_id, record->id, row);
    for (uint32_t column = 0; column < self->column_count; column++) {
        record->columns[column] = source->columns[column][position];
        column_index_add(&self->columns[column], record->columns[column], row);
    }
    self->added_count++;
}

uint32_t roster_remove(roster *self, ann_id id) {
    size_t cursor = 0;
    bool is_legal = id >= 0 && id <= INT32_MAX;
    uint32_t row = is_legal ? row_table_next(&self->rows_by_id, id, &cursor) : NO_ROW;
    if (row != NO_ROW) {
        row_table_remove(&self->rows_by_id, id, row);
        self->removed_count++;
        roster_record(self, row)->id = REMOVED;
    }
    return row;
}

bool roster_is_untidy(const roster *self, size_t further_writes) {
    size_t writes = self->removed_count + self->added_count + further_writes;
    return writes * ROWS_PER_WRITE > self->row_count;
}

static bool is_present(const void *self, uint32_t row) {
    return roster_admit(self, row, NULL) != REMOVED;
}

void roster_tidy(roster *self) {
    for (uint32_t column = 0; column < self->column_count; column++) {
        column_index_tidy(&self->columns[column], is_present, self);
    }
    self->removed_count = 0;
    self->added_count = 0;
}

size_t roster_estimate(const roster *self, const ann_filter *filter) {
    return column_index_estimate(&self->columns[filter->column], filter->below);
}

size_t roster_list(const roster *self, const ann_filter *filter, uint32_t *rows) {
    if (filter) {
        return column_index_list(&self->columns[filter->column], filter->below, rows);
    }
    size_t count = 0;
    for (uint32_t row = 0; row < self->row_count; row++) {
        rows[count] = row;
        count += is_present(self, row); /* A free row may be being written */
    }
    return count;
}
