/* Inserts rows into the lists of their nearest centres, and removes them. Centres never move. */
#include <stdlib.h>

#include "common/sizes.h"
#include "ivf/ivf.h"

enum { ROWS_PER_TURN = 4 * BYTE_QUERY_GROUP }; /* Readers get their turn in between */

/* The one or two lists that hold a row. */
typedef struct {
    size_t count;
    uint32_t lists[2];
} holders;

static holders holders_of(const ivf *index, uint32_t row) {
    uint32_t home = ivf_homes(index)[row], spill = ivf_spills(index)[row],
             first = index->lists.first_centre;
    return (holders){spill == NO_ROW ? 1 : 2, {home - first, spill - first}};
}

static uint32_t *place_in(const ivf *index, uint32_t list, uint32_t row) {
    bool is_home = ivf_homes(index)[row] == index->lists.first_centre + list;
    return (uint32_t *)index->writer->places.data + 2 * (size_t)row + !is_home;
}

static bool reserve_places(const ivf *index, size_t capacity) {
    return arena_reserve(&index->writer->places, 2 * capacity * sizeof(uint32_t));
}

void ivf_free_writer(ivf *index) {
    if (index->writer) {
        sorter_free(&index->writer->sorter);
        short_scratch_free(&index->writer->scratch);
        arena_free(&index->writer->places);
        free(index->writer);
        index->writer = NULL;
    }
}

static bool make_writer(ivf *index) {
    writer *self = index->writer = calloc(1, sizeof *self);
    if (!self || !reserve_places(index, index->roster.capacity) ||
        !sorter_allocate(&self->sorter, index->settings.set, &index->store, index->lists.count) ||
        !short_scratch_allocate(&self->scratch, &index->coder, &index->store)) {
        ivf_free_writer(index);
        return false;
    }
    for (uint32_t list = 0; list < index->lists.count; list++) {
        const extent *held = lists_extent(&index->lists, list);
        for (uint32_t place = 0; place < held->count; place++) {
            *place_in(index, list, lists_rows(&index->lists, held)[place]) = place;
        }
        self->sorter.centres[list] = index->lists.first_centre + list;
    }
    self->sorter.least_spill = index->least_spill;
    sorter_load(&self->sorter, index->lists.count);
    return true;
}

/* With the gate closed, as are the next six. */
static void tidy_if_due(ivf *index) {
    if (roster_is_untidy(&index->roster, 0)) {
        roster_tidy(&index->roster);
        lists_tidy(&index->lists, &index->coder);
        index->reusable_count = index->freed_count;
    }
}

static uint32_t take_row(ivf *index) {
    uint32_t *freed = index->freed.data;
    if (index->reusable_count == 0) {
        roster_record(&index->roster, index->roster.row_count)->id = REMOVED;
        return index->roster.row_count++;
    }
    uint32_t row = freed[--index->reusable_count];
    freed[index->reusable_count] = freed[--index->freed_count];
    return row;
}

static void free_row(ivf *index, uint32_t row) {
    ((uint32_t *)index->freed.data)[index->freed_count++] = row;
}

static index_status take_rows(ivf *index, size_t count, uint32_t *rows) {
    size_t capacity = index->roster.capacity;
    size_t needed = index->roster.row_count + count - smaller(count, index->reusable_count);
    if (needed > INT32_MAX) {
        return INDEX_TOO_LARGE;
    }
    size_t grown = needed + capacity / 4;
    if (needed > capacity && !(reserve_places(index, grown) && ivf_reserve(index, grown))) {
        return INDEX_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i] = take_row(index);
    }
    return INDEX_OK;
}

static bool enlist(ivf *index, uint32_t row) {
    holders held = holders_of(index, row);
    for (size_t i = 0; i < held.count; i++) {
        if (!lists_make_room(&index->lists, &index->coder, held.lists[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < held.count; i++) {
        *place_in(index, held.lists[i], row) = lists_extent(&index->lists, held.lists[i])->count;
        lists_append(&index->lists, &index->coder, &index->store, held.lists[i], &row, 1,
                     &index->writer->scratch);
    }
    return true;
}

static index_status publish(ivf *index, const ann_rows *source, size_t first, const uint32_t *rows,
                            size_t count) {
    size_t done = 0;
    for (; done < count && enlist(index, rows[done]); done++) {
        roster_add(&index->roster, rows[done], source, first + done);
        index->present_count++;
    }
    for (size_t i = done; i < count; i++) {
        free_row(index, rows[i]);
    }
    return done == count ? INDEX_OK : INDEX_NO_MEMORY;
}

static bool remove_row(ivf *index, ann_id id) {
    uint32_t row = roster_remove(&index->roster, id);
    if (row == NO_ROW) {
        return false;
    }
    holders held = holders_of(index, row);
    for (size_t i = 0; i < held.count; i++) {
        uint32_t list = held.lists[i], place = *place_in(index, list, row);
        *place_in(index, list, lists_remove(&index->lists, &index->coder, list, place)) = place;
    }
    free_row(index, row);
    index->present_count--;
    return true;
}

/* No search reads a row before it is published, so the gate is open while it is sorted. */
static index_status insert_some(ivf *index, const ann_rows *source, size_t first, size_t count) {
    uint32_t rows[ROWS_PER_TURN];
    gate_close(&index->gate);
    index_status status = take_rows(index, count, rows);
    gate_open(&index->gate);
    if (status != INDEX_OK) {
        return status;
    }
    probe *encoder = &index->writer->scratch.reader;
    bool met_void = false;
    for (size_t i = 0; i < count; i++) {
        code_store_put(&index->store, rows[i], ann_row(source->vectors, first + i), encoder);
        met_void |= quantizer_is_void(&index->store.quantizer, encoder->vector.point);
    }
    sorter_sort(&index->writer->sorter, rows, count, ivf_homes(index), ivf_spills(index));
    gate_close(&index->gate);
    index->has_voids |= met_void;
    status = publish(index, source, first, rows, count);
    tidy_if_due(index);
    gate_open(&index->gate);
    return status;
}

index_status ivf_insert(void *handle, const ann_rows *rows) {
    ivf *index = handle;
    size_t count = rows->vectors->count;
    index_status status = index->writer || make_writer(index) ? INDEX_OK : INDEX_NO_MEMORY;
    for (size_t first = 0; status == INDEX_OK && first < count; first += ROWS_PER_TURN) {
        status = insert_some(index, rows, first, smaller(ROWS_PER_TURN, count - first));
    }
    return status;
}

index_status ivf_remove(void *handle, const ann_id *ids, uint64_t count) {
    ivf *index = handle;
    if (!index->writer && !make_writer(index)) {
        return INDEX_NO_MEMORY;
    }
    bool is_known = true;
    for (size_t next = 0; is_known && next < count;) {
        gate_close(&index->gate);
        for (size_t end = smaller(next + ROWS_PER_TURN, count); is_known && next < end; next++) {
            is_known = remove_row(index, ids[next]);
        }
        tidy_if_due(index);
        gate_open(&index->gate);
    }
    return is_known ? INDEX_OK : INDEX_UNKNOWN_ID;
}
