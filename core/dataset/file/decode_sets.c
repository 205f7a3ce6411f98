/* Turns flat item ids and row lengths into sets whose items are ascending and distinct.
 *
 * The copy holds the items, then the offsets, then the number that all items lie below. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/console.h"
#include "dataset/file/decode.h"
#include "dataset/file/decoded.h"

/* Goes through an array of one axis, value by value. */
typedef struct {
    const annb_array *array;
    double *block;
    uint64_t next;
} value_reader;

static bool read_next(value_reader *reader, double *value, GError **error) {
    const annb_array *array = reader->array;
    uint64_t within = reader->next % array->block_rows;
    if (within == 0 &&
        !annb_array_read(array, reader->next, MIN(array->block_rows, array->rows - reader->next), 1,
                         H5T_NATIVE_DOUBLE, reader->block, error)) {
        return false;
    }
    reader->next++;
    *value = reader->block[within];
    return true;
}

static bool is_whole_below(double value, uint64_t bound) {
    return value >= 0 && value < (double)bound && value == (double)(uint64_t)value;
}

static int compare_items(const void *one, const void *other) {
    uint32_t a = *(const uint32_t *)one;
    uint32_t b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

/* Returns how many items are left. */
static uint64_t make_set(uint32_t *items, uint64_t count) {
    qsort(items, count, sizeof *items, compare_items);
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (kept == 0 || items[i] != items[kept - 1]) {
            items[kept++] = items[i];
        }
    }
    return kept;
}

static bool read_set(value_reader *sizes, value_reader *values, uint32_t *items, uint64_t *count,
                     GError **error) {
    uint64_t row = sizes->next;
    uint64_t left = values->array->rows - values->next;
    double size = 0;
    if (!read_next(sizes, &size, error)) {
        return false;
    }
    if (!is_whole_below(size, left + 1)) {
        return annb_array_refuse(sizes->array, error,
                                 "promises %.15g items for row %" PRIu64 ", but '%s' has %" PRIu64
                                 " left",
                                 size, row, values->array->name, left);
    }
    for (uint64_t i = 0; i < (uint64_t)size; i++) {
        double item = 0;
        if (!read_next(values, &item, error)) {
            return false;
        }
        if (!is_whole_below(item, UINT32_MAX)) {
            return annb_array_refuse(values->array, error,
                                     "holds the item %.15g in row %" PRIu64
                                     "; items are whole numbers from 0 to %u",
                                     item, row, UINT32_MAX - 1);
        }
        items[i] = (uint32_t)item;
    }
    *count = make_set(items, (uint64_t)size);
    return true;
}

static uint64_t item_bytes(const annb_source_part *part) {
    return (part->values.rows + 1) / 2 * sizeof(uint64_t);
}

static bool read_sets(const annb_source_part *part, value_reader *sizes, value_reader *values,
                      const annb_buffer *copy, GError **error) {
    enum { ROWS_AT_ONCE = 1 << 14 };
    uint32_t *items = copy->data;
    uint64_t *offsets = (uint64_t *)((char *)copy->data + item_bytes(part));
    uint64_t bound = 1;
    uint64_t start = annb_clock_now();
    for (uint64_t row = 0; row < part->count; row++) {
        uint64_t count = 0;
        if (!read_set(sizes, values, items + offsets[row], &count, error)) {
            return false;
        }
        offsets[row + 1] = offsets[row] + count;
        bound = count ? MAX(bound, items[offsets[row + 1] - 1] + 1) : bound;
        if ((row + 1) % ROWS_AT_ONCE == 0) {
            annb_buffer_unload(copy);
            annb_console_progress("Decoding sets", row, part->count, start);
        }
    }
    annb_console_clear_status();
    offsets[part->count + 1] = bound;
    return true;
}

static bool fill_copy(const void *context, const annb_buffer *copy, GError **error) {
    const annb_source_part *part = context;
    g_autofree double *size_block = g_try_new(double, part->sizes.block_rows);
    g_autofree double *value_block = g_try_new(double, part->values.block_rows);
    if (!size_block || !value_block) {
        return annb_array_refuse(&part->values, error,
                                 "has chunks that are too large for the memory");
    }
    value_reader sizes = {&part->sizes, size_block, 0};
    value_reader values = {&part->values, value_block, 0};
    if (!read_sets(part, &sizes, &values, copy, error)) {
        return false;
    }
    return values.next == part->values.rows ||
           annb_array_refuse(&part->sizes, error,
                             "adds up to %" PRIu64 " items, but '%s' has %" PRIu64, values.next,
                             part->values.name, part->values.rows);
}

bool annb_decode_sets(const annb_source_part *part, const annb_hash *hash, annb_matrix *matrix,
                      GError **error) {
    g_autofree char *key =
        hash ? g_strdup_printf("%s %s sets", hash->hex, part->values.name) : NULL;
    uint64_t offset_bytes = (part->count + 1) * sizeof(uint64_t);
    if (!annb_decoded_get(key, item_bytes(part) + offset_bytes + sizeof(uint64_t), fill_copy, part,
                          &matrix->data, error)) {
        return false;
    }
    matrix->offsets = annb_buffer_slice(&matrix->data, item_bytes(part), offset_bytes);
    uint64_t bound = ((const uint64_t *)matrix->offsets.data)[part->count + 1];
    annb_matrix_shape(matrix, ANN_SETS, part->count, (uint32_t)bound);
    return true;
}
