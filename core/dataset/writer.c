/* Streams rows into a draft, and builds the HDF5 file around them when their number is known.
 *
 * A contiguous array cannot grow, and a second copy of the rows would double the time and the
 * space. So the draft starts as an empty HDF5 file, the rows are written behind it at the offset
 * where HDF5 will place the first large array, and at the end that array is declared without being
 * written. All else waits in nameless files beside the draft. */
#include "dataset/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/draft.h"
#include "dataset/element.h"
#include "dataset/load.h"
#include "dataset/nearest.h"
#include "dataset/source.h"
#include "dataset/store.h"
#include "dataset/truth_cache.h"

enum {
    ROWS_OFFSET = 4096,
    COLLECTED_BYTES = 64 << 10,
    FLUSHED_BYTES = 8 << 20,
    ARRAY_OVERHEAD_BYTES = 16 << 10,
};

/* The bytes of one array on their way to a file. */
typedef struct {
    char *name;
    FILE *file;
    uint64_t bytes;
    char collected[COLLECTED_BYTES];
} spool;

struct annb_writer {
    annb_draft *draft;
    uint32_t metric, element, dimension, truth_depth;
    uint64_t row_count, query_count;
    uint64_t flushed_bytes;
    GPtrArray *spools; /* The first is "train", in the draft itself */
};

static bool fail_to_write(const annb_writer *writer, GError **error) {
    return annb_refuse(error, "cannot write %s: %s", writer->draft->path, g_strerror(errno));
}

static bool fail_in_hdf5(const annb_writer *writer, GError **error) {
    g_autofree char *cause = annb_hdf5_cause();
    return annb_refuse(error, "cannot write %s: %s", writer->draft->path, cause);
}

static void free_spool(void *pointer) {
    spool *array = pointer;
    fclose(array->file);
    g_free(array->name);
    g_free(array);
}

static spool *add_spool(annb_writer *writer, const char *name, int descriptor) {
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (!file) {
        return NULL;
    }
    spool *array = g_new0(spool, 1);
    array->name = g_strdup(name);
    array->file = file;
    setvbuf(file, array->collected, _IOFBF, sizeof array->collected);
    g_ptr_array_add(writer->spools, array);
    return array;
}

static spool *find_spool(const annb_writer *writer, const char *name) {
    for (guint i = 0; i < writer->spools->len; i++) {
        spool *array = writer->spools->pdata[i];
        if (strcmp(array->name, name) == 0) {
            return array;
        }
    }
    return NULL;
}

static bool append(annb_writer *writer, const char *name, const void *bytes, size_t count,
                   GError **error) {
    spool *array = find_spool(writer, name);
    if (!array) {
        g_autofree char *folder = g_path_get_dirname(writer->draft->path);
        array = add_spool(writer, name, annb_store_open_nameless(folder));
    }
    if (!array || (count && fwrite(bytes, 1, count, array->file) != count)) {
        return fail_to_write(writer, error);
    }
    array->bytes += count;
    return true;
}

/* It is made in memory, since HDF5 does not recover from a write that fails. */
static bool write_empty_file(annb_writer *writer, GError **error) {
    annb_auto_hid access = annb_hdf5_access();
    H5Pset_fapl_core(access, ROWS_OFFSET, false);
    annb_auto_hid file = H5Fcreate(writer->draft->draft_path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    char image[ROWS_OFFSET] = {0};
    if (file < 0 || H5Fflush(file, H5F_SCOPE_LOCAL) < 0 ||
        H5Fget_file_image(file, image, sizeof image) < 0) {
        return fail_in_hdf5(writer, error);
    }
    return annb_draft_write(writer->draft, image, sizeof image, error) &&
           (add_spool(writer, "train", fcntl(writer->draft->descriptor, F_DUPFD_CLOEXEC, 0)) ||
            fail_to_write(writer, error));
}

annb_writer *annb_writer_open(const char *path, uint32_t metric, uint32_t element,
                              uint32_t dimension, GError **error) {
    g_autoptr(annb_writer) writer = g_new(annb_writer, 1);
    *writer = (annb_writer){.draft = annb_draft_open(path, false, error),
                            .metric = metric,
                            .element = element,
                            .dimension = dimension,
                            .spools = g_ptr_array_new_with_free_func(free_spool)};
    return writer->draft && write_empty_file(writer, error) ? g_steal_pointer(&writer) : NULL;
}

/* ann-benchmarks reads bits as booleans of one byte each. */
static bool append_bits(annb_writer *writer, const char *name, const ann_vectors *vectors,
                        GError **error) {
    g_autofree uint8_t *booleans = g_malloc(vectors->dimension);
    for (uint64_t row = 0; row < vectors->count; row++) {
        for (uint32_t i = 0; i < vectors->dimension; i++) {
            booleans[i] = annb_element_bit(ann_row(vectors, row), i);
        }
        if (!append(writer, name, booleans, vectors->dimension, error)) {
            return false;
        }
    }
    return true;
}

static bool append_sets(annb_writer *writer, const char *name, const ann_vectors *vectors,
                        GError **error) {
    g_autofree char *sizes = g_strconcat("size_", name, NULL);
    for (uint64_t row = 0; row < vectors->count; row++) {
        uint64_t size = vectors->offsets[row + 1] - vectors->offsets[row];
        if (!append(writer, sizes, &size, sizeof size, error) ||
            !append(writer, name, ann_row(vectors, row), size * sizeof(uint32_t), error)) {
            return false;
        }
    }
    return true;
}

static bool append_vectors(annb_writer *writer, const char *name, const ann_vectors *vectors,
                           GError **error) {
    if (writer->element == ANN_SETS) {
        return append_sets(writer, name, vectors, error);
    }
    return writer->element == ANN_BITS
               ? append_bits(writer, name, vectors, error)
               : append(writer, name, vectors->data, vectors->count * vectors->row_bytes, error);
}

bool annb_writer_add_rows(annb_writer *writer, const ann_vectors *rows, GError **error) {
    writer->row_count += rows->count;
    if (!append_vectors(writer, "train", rows, error)) {
        return false;
    }
    /* The disk starts on them now, so that little is left to wait for when the file is published.
     */
    uint64_t complete = ((spool *)writer->spools->pdata[0])->bytes / FLUSHED_BYTES * FLUSHED_BYTES;
    if (complete > writer->flushed_bytes) {
        sync_file_range(writer->draft->descriptor, (off_t)writer->flushed_bytes,
                        (off_t)(complete - writer->flushed_bytes), SYNC_FILE_RANGE_WRITE);
        writer->flushed_bytes = complete;
    }
    return true;
}

bool annb_writer_add_queries(annb_writer *writer, const ann_vectors *queries, GError **error) {
    writer->query_count += queries->count;
    return append_vectors(writer, "test", queries, error);
}

bool annb_writer_add_column(annb_writer *writer, const char *name, const int64_t *values,
                            uint64_t count, GError **error) {
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0) {
        return annb_refuse(error, "%s: a column cannot be named '%s'", writer->draft->path, name);
    }
    g_autofree char *place = g_strconcat(ANNB_COLUMN_GROUP "/", name, NULL);
    return append(writer, place, values, count * sizeof *values, error);
}

bool annb_writer_add_truth(annb_writer *writer, const int32_t *positions, uint64_t query_count,
                           uint32_t depth, GError **error) {
    writer->truth_depth = depth;
    return append(writer, "neighbors", positions, query_count * depth * sizeof *positions, error);
}

static bool is_column(const spool *array) {
    return g_str_has_prefix(array->name, ANNB_COLUMN_GROUP "/");
}

/* Empties the spools' buffers too. */
static bool check_complete(const annb_writer *writer, GError **error) {
    const char *path = writer->draft->path;
    if (writer->row_count == 0 || writer->query_count == 0) {
        return annb_refuse(error, "%s would have no %s", path,
                           writer->row_count ? "queries" : "rows");
    }
    for (guint i = 0; i < writer->spools->len; i++) {
        const spool *array = writer->spools->pdata[i];
        if (fflush(array->file) != 0) {
            return fail_to_write(writer, error);
        }
        if (is_column(array) && array->bytes != writer->row_count * sizeof(int64_t)) {
            return annb_refuse(error, "%s: '%s' has %" PRIu64 " values for %" PRIu64 " rows", path,
                               array->name, array->bytes / sizeof(int64_t), writer->row_count);
        }
    }
    return true;
}

/* With the space for `bytes` more claimed beforehand, no write of HDF5's can find the disk full.
 * It gives back what is left over when it closes the file. */
static hid_t reopen(const annb_writer *writer, uint64_t bytes, GError **error) {
    int descriptor = writer->draft->descriptor;
    uint64_t overhead = (uint64_t)(writer->spools->len + 2) * ARRAY_OVERHEAD_BYTES;
    errno = posix_fallocate(descriptor, lseek(descriptor, 0, SEEK_END), (off_t)(bytes + overhead));
    if (errno) {
        (void)fail_to_write(writer, error);
        return H5I_INVALID_HID;
    }
    annb_auto_hid access = annb_hdf5_access();
    H5Pset_alignment(access, ROWS_OFFSET, ROWS_OFFSET);
    hid_t file = H5Fopen(writer->draft->draft_path, H5F_ACC_RDWR, access);
    if (file < 0) {
        (void)fail_in_hdf5(writer, error);
    }
    return file;
}

static hid_t stored_type(const annb_writer *writer, const spool *array) {
    if (is_column(array) || g_str_has_prefix(array->name, "size_")) {
        return H5Tcopy(H5T_NATIVE_INT64);
    }
    return writer->element == ANN_SETS   ? H5Tcopy(H5T_NATIVE_UINT32)
           : writer->element == ANN_BITS ? annb_hdf5_boolean_type()
                                         : annb_array_native_type(writer->element);
}

static bool declare_rows(hid_t file, hid_t type, uint64_t rows, uint64_t columns) {
    annb_auto_hid space = H5Screate_simple(columns ? 2 : 1, (hsize_t[]){rows, columns}, NULL);
    annb_auto_hid properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    annb_auto_hid array =
        H5Dcreate2(file, "train", type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    return array >= 0 && H5Dget_offset(array) == ROWS_OFFSET;
}

static bool put_spool(const annb_writer *writer, hid_t file, const spool *array) {
    annb_auto_hid type = stored_type(writer, array);
    uint64_t columns = is_column(array) || writer->element == ANN_SETS ? 0 : writer->dimension;
    uint64_t rows = array->bytes / H5Tget_size(type) / MAX(columns, 1);
    if (array != writer->spools->pdata[0]) {
        annb_auto_buffer values = {0};
        return annb_buffer_map(&values, fileno(array->file), 0, array->bytes, false) &&
               annb_hdf5_put_array(file, array->name, type, rows, columns, values.data);
    }
    if (array->bytes >= ROWS_OFFSET) {
        return declare_rows(file, type, rows, columns);
    }
    /* HDF5 does not align so small an array. */
    char few[ROWS_OFFSET];
    return pread(fileno(array->file), few, array->bytes, ROWS_OFFSET) == (ssize_t)array->bytes &&
           annb_hdf5_put_array(file, array->name, type, rows, columns, few);
}

static bool put_attributes(const annb_writer *writer, hid_t file) {
    annb_auto_value attributes = annb_value_map();
    annb_put_text(&attributes, "type", writer->element == ANN_SETS ? "sparse" : "dense");
    annb_put_text(&attributes, "distance", annb_metric_name(writer->metric));
    annb_put_text(&attributes, "point_type", annb_source_point_type(writer->element));
    annb_put_integer(&attributes, "dimension", writer->dimension);
    return annb_hdf5_put_attributes(file, &attributes);
}

static bool put_vectors(const annb_writer *writer, GError **error) {
    uint64_t bytes = 0;
    for (guint i = 1; i < writer->spools->len; i++) {
        bytes += ((const spool *)writer->spools->pdata[i])->bytes;
    }
    annb_auto_hid file = reopen(writer, bytes, error);
    bool fine = file >= 0;
    for (guint i = 0; fine && i < writer->spools->len; i++) {
        const spool *array = writer->spools->pdata[i];
        if (is_column(array) && !annb_array_exists(file, ANNB_COLUMN_GROUP)) {
            H5Gclose(H5Gcreate2(file, ANNB_COLUMN_GROUP, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
        }
        fine = strcmp(array->name, "neighbors") == 0 || put_spool(writer, file, array) ||
               fail_in_hdf5(writer, error);
    }
    return fine && ((put_attributes(writer, file) && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0) ||
                    fail_in_hdf5(writer, error));
}

static bool put_truth(const annb_writer *writer, const annb_truth *truth, GError **error) {
    uint64_t count = truth->query_count;
    annb_auto_hid file =
        reopen(writer, count * truth->depth * (sizeof(int32_t) + sizeof(double)), error);
    return file >= 0 && ((annb_hdf5_put_array(file, "neighbors", H5T_NATIVE_INT32, count,
                                              truth->depth, truth->positions) &&
                          annb_hdf5_put_array(file, "distances", H5T_NATIVE_DOUBLE, count,
                                              truth->depth, truth->distances) &&
                          H5Fflush(file, H5F_SCOPE_LOCAL) >= 0) ||
                         fail_in_hdf5(writer, error));
}

static bool read_given_truth(const annb_writer *writer, const spool *given, annb_truth *truth,
                             GError **error) {
    uint64_t count = truth->query_count * truth->depth;
    if (given->bytes != count * sizeof(int32_t)) {
        return annb_refuse(error, "%s: there is truth for %" PRIu64 " queries, not for %" PRIu64,
                           writer->draft->path, given->bytes / sizeof(int32_t) / truth->depth,
                           truth->query_count);
    }
    rewind(given->file);
    if (fread(truth->positions, sizeof(int32_t), count, given->file) != count) {
        return fail_to_write(writer, error);
    }
    for (uint64_t at = 0; at < count; at++) {
        if ((uint64_t)truth->positions[at] >= writer->row_count) {
            return annb_refuse(
                error,
                "%s: the truth of query %" PRIu64 " names row %d, but there are %" PRIu64 " rows",
                writer->draft->path, at / truth->depth, truth->positions[at], writer->row_count);
        }
    }
    return true;
}

static bool find_truth(const annb_writer *writer, const annb_searcher *searcher,
                       annb_dataset *dataset, annb_truth *truth, GError **error) {
    if (!annb_load_vectors(dataset, false, error)) {
        return false;
    }
    if (writer->truth_depth) {
        if (!read_given_truth(writer, find_spool(writer, "neighbors"), truth, error)) {
            return false;
        }
        annb_nearest_measure(dataset, searcher ? searcher->memory_limit : 0, truth);
        return true;
    }
    truth->searched_count = truth->query_count;
    truth->shipped_depth = truth->depth;
    annb_nearest_task task = {dataset, NULL, searcher};
    return annb_nearest_search(&task, NULL, truth->query_count, truth, error);
}

static bool add_truth(const annb_writer *writer, const annb_searcher *searcher, GError **error) {
    const char *draft_path = writer->draft->draft_path;
    uint32_t depth =
        writer->truth_depth ? writer->truth_depth : MIN(ANNB_USUAL_DEPTH, writer->row_count);
    g_autoptr(annb_dataset) dataset =
        annb_load_header(draft_path, &(annb_dataset_request){0}, error);
    g_autoptr(annb_truth) truth =
        dataset ? annb_truth_new(writer->query_count, depth, error) : NULL;
    if (!truth || !find_truth(writer, searcher, dataset, truth, error)) {
        return false;
    }
    /* HDF5 will not write to a file that it has open for reading. */
    g_clear_pointer(&dataset->source, annb_source_free);
    if (!put_truth(writer, truth, error)) {
        return false;
    }
    /* Truth that was just searched needs no check when the file is first used. */
    if (truth->searched_count && annb_hash_file(draft_path, &dataset->hash, NULL)) {
        annb_truth_cache_put(dataset, NULL, truth);
    }
    return true;
}

bool annb_writer_finish(annb_writer *writer, const annb_searcher *searcher, GError **error) {
    return check_complete(writer, error) && put_vectors(writer, error) &&
           (!(searcher || writer->truth_depth) || add_truth(writer, searcher, error)) &&
           annb_draft_publish(writer->draft, error);
}

void annb_writer_free(annb_writer *writer) {
    g_ptr_array_unref(writer->spools);
    g_clear_pointer(&writer->draft, annb_draft_free);
    g_free(writer);
}
