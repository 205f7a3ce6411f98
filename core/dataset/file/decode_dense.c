/* Maps or converts matrices of numbers and bits, and checks their values. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/console.h"
#include "dataset/cache.h"
#include "dataset/element.h"
#include "dataset/file/decode.h"
#include "dataset/file/decoded.h"

typedef struct {
    const annb_source *source;
    const annb_array *array;
    uint32_t row_bytes;
} decoding;

/* Some rows of the array, and where they lie in memory. */
typedef struct {
    uint64_t first, count;
    void *data;
} row_block;

typedef bool block_step(const decoding *job, row_block block, GError **error);

static bool each_block(const decoding *job, const annb_buffer *rows, const char *verb,
                       block_step *step, GError **error) {
    const annb_array *array = job->array;
    g_autofree char *activity = g_strdup_printf("%s '%s' of %s", verb, array->name, array->path);
    uint64_t start = annb_clock_now();
    for (uint64_t first = 0; first < array->rows; first += array->block_rows) {
        uint64_t count = MIN(array->block_rows, array->rows - first);
        annb_buffer slice = annb_buffer_slice(rows, first * job->row_bytes, count * job->row_bytes);
        if (!step(job, (row_block){first, count, slice.data}, error)) {
            return false;
        }
        annb_buffer_unload(&slice);
        annb_console_progress(activity, first + count, array->rows, start);
    }
    annb_console_clear_status();
    return true;
}

static bool check_finite(const decoding *job, row_block block, GError **error) {
    uint64_t columns = job->array->columns;
    uint64_t count = block.count * columns;
    uint64_t found = annb_element_find_nonfinite(job->source->element, block.data, count);
    return found == count || annb_array_refuse(job->array, error,
                                               "holds NaN or infinity in row %" PRIu64
                                               ", column %" PRIu64 " (counted from 0)",
                                               block.first + found / columns, found % columns);
}

static bool read_block(const decoding *job, row_block block, hid_t type, GError **error) {
    return annb_array_read(job->array, block.first, block.count, job->array->columns, type,
                           block.data, error);
}

static bool convert_numbers(const decoding *job, row_block block, GError **error) {
    bool as_stored = job->array->is_boolean && job->source->element == ANN_U8;
    annb_auto_hid native = annb_array_native_type(job->source->element);
    return read_block(job, block, as_stored ? job->array->type : native, error) &&
           check_finite(job, block, error);
}

static bool copy_packed_bits(const decoding *job, row_block block, GError **error) {
    if (!read_block(job, block, job->array->type, error)) {
        return false;
    }
    uint32_t spare_bits = job->row_bytes * 8 - job->source->dimension;
    for (uint64_t row = 1; row <= block.count; row++) {
        ((uint8_t *)block.data)[row * job->row_bytes - 1] &= (uint8_t)(0xffU << spare_bits);
    }
    return true;
}

static bool pack_row(const decoding *job, uint64_t row, const double *values, uint8_t *bits,
                     GError **error) {
    for (uint32_t i = 0; i < job->source->dimension; i++) {
        bool bit = values[i] != 0;
        if (values[i] != bit && !job->array->is_boolean) {
            return annb_array_refuse(
                job->array, error,
                "holds %g in row %" PRIu64 " (counted from 0), but the %s "
                "metric takes bits: 0 and 1, or bytes with point_type 'binary'",
                values[i], row, annb_metric_name(job->source->metric));
        }
        annb_element_put_bit(bits, i, bit);
    }
    return true;
}

static bool pack_bits(const decoding *job, row_block block, GError **error) {
    const annb_array *array = job->array;
    bool bytes = array->value_bytes == 1 && array->element != ANN_F32;
    uint32_t element = bytes ? array->element : ANN_F64;
    size_t stride = annb_matrix_row_bytes(element, array->columns);
    g_autofree char *stored = g_try_malloc_n(block.count, stride);
    g_autofree double *values = g_new(double, array->columns);
    if (!stored) {
        return annb_array_refuse(array, error, "has chunks that are too large for the memory");
    }
    bool fine = read_block(job, (row_block){block.first, block.count, stored},
                           bytes ? array->type : H5T_NATIVE_DOUBLE, error);
    for (uint64_t row = 0; fine && row < block.count; row++) {
        annb_element_widen(element, stored + row * stride, array->columns, values);
        fine = pack_row(job, block.first + row, values,
                        (uint8_t *)block.data + row * job->row_bytes, error);
    }
    return fine;
}

static bool fill_copy(const void *context, const annb_buffer *copy, GError **error) {
    const decoding *job = context;
    block_step *step = job->source->is_packed             ? copy_packed_bits
                       : job->source->element == ANN_BITS ? pack_bits
                                                          : convert_numbers;
    return each_block(job, copy, "Decoding", step, error);
}

static bool is_mappable(const decoding *job) {
    const annb_array *array = job->array;
    if (!array->offset || array->offset % array->value_bytes) {
        return false;
    }
    if (job->source->element == ANN_BITS) {
        return job->source->is_packed && job->source->dimension % 8 == 0;
    }
    annb_auto_hid native = annb_array_native_type(job->source->element);
    return H5Tequal(array->type, native) > 0;
}

static bool check_once(const decoding *job, const char *key, const annb_buffer *rows,
                       GError **error) {
    if (!key || !(job->source->element & (ANN_F16 | ANN_F32 | ANN_F64))) {
        return true;
    }
    g_autofree char *path = annb_cache_path("checked", "%s", key);
    annb_auto_buffer entry = {0};
    if (annb_cache_get(path, &entry)) {
        return true;
    }
    if (!each_block(job, rows, "Checking", check_finite, error)) {
        return false;
    }
    annb_cache_put(path, NULL, 0);
    return true;
}

bool annb_decode_dense(const annb_source *source, const annb_source_part *part,
                       const annb_hash *hash, annb_matrix *matrix, GError **error) {
    const annb_array *array = &part->values;
    decoding job = {source, array, annb_matrix_row_bytes(source->element, source->dimension)};
    uint64_t bytes = part->count * job.row_bytes;
    g_autofree char *key =
        hash ? g_strdup_printf("%s %s %s %u", hash->hex, array->name,
                               annb_element_name(source->element), source->dimension)
             : NULL;
    bool done = false;
    if (!is_mappable(&job)) {
        done = annb_decoded_get(key, bytes, fill_copy, &job, &matrix->data, error);
    } else if (annb_buffer_map(&matrix->data, source->descriptor, array->offset, bytes, false)) {
        done = check_once(&job, key, &matrix->data, error);
    } else {
        return annb_array_refuse(array, error, "cannot be mapped: %s", g_strerror(errno));
    }
    annb_matrix_shape(matrix, source->element, part->count, source->dimension);
    return done;
}
