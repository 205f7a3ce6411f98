/* Inserts rows into the lists of their nearest centres, and removes them. Centres never move. */
#include "common/sizes.h"
#include "ivf/ivf.h"

enum { ROWS_PER_TURN = BYTE_QUERY_GROUP }; /* Readers get their turn in between */

static bool prepare_to_insert(ivf *index) {
    if (index->can_insert) {
        return true;
    }
    sorter_free(&index->sorter);
    short_scratch_free(&index->scratch);
    index->scratch = (short_scratch){0};
    index->can_insert =
        sorter_allocate(&index->sorter, index->settings.set, &index->store, index->lists.count) &&
        short_scratch_allocate(&index->scratch, &index->coder, &index->store);
    for (size_t list = 0; index->can_insert && list < index->lists.count; list++) {
        index->sorter.centres[list] = index->lists.first_centre + list;
    }
    if (index->can_insert) {
        sorter_load(&index->sorter, index->lists.count);
    }
    return index->can_insert;
}

/* With the gate closed, as are the next three. */
static void tidy_if_due(ivf *index) {
    if (roster_is_untidy(&index->roster, 0)) {
        roster_tidy(&index->roster);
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

static index_status make_room(ivf *index, size_t count) {
    const roster *rows = &index->roster;
    size_t needed = rows->row_count + count - smaller(count, index->reusable_count);
    if (needed > INT32_MAX) {
        return INDEX_TOO_LARGE;
    }
    bool has_room = needed <= rows->capacity || ivf_reserve(index, needed + rows->capacity / 4);
    return has_room ? INDEX_OK : INDEX_NO_MEMORY;
}

static index_status insert_some(ivf *index, const ann_rows *source, size_t first, size_t count) {
    uint32_t rows[ROWS_PER_TURN];
    probe *encoder = &index->scratch.reader;
    for (size_t i = 0; i < count; i++) {
        rows[i] = take_row(index);
        code_store_put(&index->store, rows[i], ann_row(source->vectors, first + i), encoder);
        index->has_voids |= quantizer_is_void(&index->store.quantizer, encoder->vector.point);
    }
    sorter_sort(&index->sorter, rows, count, ivf_homes(index));
    for (size_t i = 0; i < count; i++) {
        uint32_t list = ivf_homes(index)[rows[i]] - index->lists.first_centre;
        if (!lists_make_room(&index->lists, &index->coder, list)) {
            return INDEX_NO_MEMORY;
        }
        lists_append(&index->lists, &index->coder, &index->store, list, &rows[i], 1,
                     &index->scratch);
        roster_add(&index->roster, rows[i], source, first + i);
        index->present_count++;
    }
    return INDEX_OK;
}

index_status ivf_insert(void *handle, const ann_rows *rows) {
    ivf *index = handle;
    index_status status = prepare_to_insert(index) ? INDEX_OK : INDEX_NO_MEMORY;
    for (size_t first = 0; status == INDEX_OK && first < rows->vectors->count;
         first += ROWS_PER_TURN) {
        size_t count = smaller(ROWS_PER_TURN, rows->vectors->count - first);
        gate_close(&index->gate);
        status = make_room(index, count);
        status = status == INDEX_OK ? insert_some(index, rows, first, count) : status;
        tidy_if_due(index);
        gate_open(&index->gate);
    }
    return status;
}

static bool remove_row(ivf *index, ann_id id) {
    uint32_t row = roster_remove(&index->roster, id);
    if (row != NO_ROW) {
        lists_remove(&index->lists, &index->coder,
                     ivf_homes(index)[row] - index->lists.first_centre, row);
        ((uint32_t *)index->freed.data)[index->freed_count++] = row;
        index->present_count--;
    }
    return row != NO_ROW;
}

index_status ivf_remove(void *handle, const ann_id *ids, uint64_t count) {
    ivf *index = handle;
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
