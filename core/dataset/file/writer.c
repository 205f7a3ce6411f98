/* Lays vectors, columns and truth out as ann-benchmarks does. */
#include "dataset/file/writer.h"

#include <inttypes.h>

#include "dataset/element.h"
#include "dataset/file/assembly.h"
#include "dataset/file/load.h"
#include "dataset/file/source.h"
#include "dataset/truth/nearest.h"
#include "dataset/truth/shipped.h"
#include "dataset/truth/truth_cache.h"

struct annb_writer {
    annb_draft *draft;
    annb_assembly *assembly;
    uint32_t metric, element, dimension;
    uint64_t row_count, query_count;
    ann_value column_lengths; /* By name */
    uint32_t truth_depth;     /* 0 unless truth was given */
    uint64_t truth_count;     /* Of its queries */
};

static bool declare_vectors(annb_writer *writer, GError **error) {
    annb_assembly *assembly = writer->assembly;
    bool sets = writer->element == ANN_SETS;
    annb_auto_hid type = sets                          ? H5Tcopy(H5T_NATIVE_UINT32)
                         : writer->element == ANN_BITS ? annb_hdf5_boolean_type()
                                                       : annb_array_native_type(writer->element);
    uint64_t columns = sets ? 0 : writer->dimension;
    return annb_assembly_declare(assembly, "train", type, columns, error) &&
           annb_assembly_declare(assembly, "test", type, columns, error) &&
           (!sets || (annb_assembly_declare(assembly, "size_train", H5T_NATIVE_INT64, 0, error) &&
                      annb_assembly_declare(assembly, "size_test", H5T_NATIVE_INT64, 0, error)));
}

annb_writer *annb_writer_open(const char *path, uint32_t metric, uint32_t element,
                              uint32_t dimension, GError **error) {
    g_autoptr(annb_writer) writer = g_new(annb_writer, 1);
    *writer = (annb_writer){.draft = annb_draft_open(path, false, error),
                            .metric = metric,
                            .element = element,
                            .dimension = dimension,
                            .column_lengths = annb_value_map()};
    writer->assembly = writer->draft ? annb_assembly_new(writer->draft, error) : NULL;
    return writer->assembly && declare_vectors(writer, error) ? g_steal_pointer(&writer) : NULL;
}

/* ann-benchmarks reads bits as booleans of one byte each. */
static bool append_bits(annb_assembly *assembly, const char *name, const ann_vectors *vectors,
                        GError **error) {
    g_autofree uint8_t *booleans = g_malloc(vectors->dimension);
    for (uint64_t row = 0; row < vectors->count; row++) {
        for (uint32_t i = 0; i < vectors->dimension; i++) {
            booleans[i] = annb_element_bit(ann_row(vectors, row), i);
        }
        if (!annb_assembly_append(assembly, name, booleans, vectors->dimension, error)) {
            return false;
        }
    }
    return true;
}

static bool append_sets(annb_assembly *assembly, const char *name, const ann_vectors *vectors,
                        GError **error) {
    g_autofree char *sizes = g_strconcat("size_", name, NULL);
    for (uint64_t row = 0; row < vectors->count; row++) {
        uint64_t size = vectors->offsets[row + 1] - vectors->offsets[row];
        if (!annb_assembly_append(assembly, sizes, &size, sizeof size, error) ||
            !annb_assembly_append(assembly, name, ann_row(vectors, row), size * sizeof(uint32_t),
                                  error)) {
            return false;
        }
    }
    return true;
}

static bool append_vectors(annb_writer *writer, const char *name, const ann_vectors *vectors,
                           GError **error) {
    switch (writer->element) {
    case ANN_SETS:
        return append_sets(writer->assembly, name, vectors, error);
    case ANN_BITS:
        return append_bits(writer->assembly, name, vectors, error);
    default:
        return annb_assembly_append(writer->assembly, name, vectors->data,
                                    vectors->count * vectors->row_bytes, error);
    }
}

bool annb_writer_add_rows(annb_writer *writer, const ann_vectors *rows, GError **error) {
    writer->row_count += rows->count;
    return append_vectors(writer, "train", rows, error);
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
    ann_value *lengths = &writer->column_lengths;
    annb_put_integer(lengths, name, ann_integer(lengths, name) + (int64_t)count);
    g_autofree char *place = g_strconcat(ANNB_COLUMN_GROUP "/", name, NULL);
    return annb_assembly_declare(writer->assembly, place, H5T_NATIVE_INT64, 0, error) &&
           annb_assembly_append(writer->assembly, place, values, count * sizeof *values, error);
}

/* `type` is that of the `count` rows of values. */
static bool append_table(annb_writer *writer, const char *name, hid_t type, const void *values,
                         uint64_t count, uint32_t depth, GError **error) {
    return annb_assembly_declare(writer->assembly, name, type, depth, error) &&
           annb_assembly_append(writer->assembly, name, values, count * depth * H5Tget_size(type),
                                error);
}

bool annb_writer_add_truth(annb_writer *writer, const int32_t *positions, uint64_t query_count,
                           uint32_t depth, GError **error) {
    writer->truth_depth = depth;
    writer->truth_count += query_count;
    return append_table(writer, "neighbors", H5T_NATIVE_INT32, positions, query_count, depth,
                        error);
}

static bool check_complete(const annb_writer *writer, GError **error) {
    const char *path = writer->draft->path;
    if (writer->row_count == 0 || writer->query_count == 0) {
        return annb_refuse(error, "%s would have no %s", path,
                           writer->row_count ? "queries" : "rows");
    }
    ANNB_EACH(length, &writer->column_lengths) {
        if ((uint64_t)length->as.integer != writer->row_count) {
            return annb_refuse(error,
                               "%s: the column '%s' has %" PRId64 " values for %" PRIu64 " rows",
                               path, length->key, length->as.integer, writer->row_count);
        }
    }
    return !writer->truth_depth || writer->truth_count == writer->query_count ||
           annb_refuse(error, "%s: there is truth for %" PRIu64 " queries, not for %" PRIu64, path,
                       writer->truth_count, writer->query_count);
}

static bool settle_vectors(annb_writer *writer, GError **error) {
    annb_auto_value attributes = annb_value_map();
    annb_put_text(&attributes, "type", writer->element == ANN_SETS ? "sparse" : "dense");
    annb_put_text(&attributes, "distance", annb_metric_name(writer->metric));
    annb_put_text(&attributes, "point_type", annb_source_point_type(writer->element));
    annb_put_integer(&attributes, "dimension", writer->dimension);
    return annb_assembly_settle(writer->assembly, &attributes, error);
}

static annb_truth *measure_given(const annb_writer *writer, const annb_dataset *dataset,
                                 const annb_searcher *searcher, GError **error) {
    g_autofree char *fault = NULL;
    annb_truth *truth = annb_shipped_read(dataset, MIN(writer->truth_depth, writer->row_count),
                                          searcher ? searcher->memory_limit : 0, &fault);
    if (!truth) {
        (void)annb_refuse(error, "%s: the given truth does not fit: %s", writer->draft->path,
                          fault ? fault : "it is too large");
    }
    return truth;
}

static annb_truth *search_all(const annb_dataset *dataset, const annb_searcher *searcher,
                              GError **error) {
    g_autoptr(annb_truth) truth =
        annb_truth_new(dataset->query_count, MIN(ANNB_USUAL_DEPTH, dataset->row_count), error);
    annb_nearest_task task = {dataset, NULL, searcher};
    if (!truth || !annb_nearest_search(&task, NULL, truth->query_count, truth, error)) {
        return NULL;
    }
    truth->searched_count = truth->query_count;
    truth->shipped_depth = truth->depth;
    return g_steal_pointer(&truth);
}

static bool settle_truth(annb_writer *writer, const annb_truth *truth, GError **error) {
    uint64_t count = truth->query_count;
    return (writer->truth_depth ||
            annb_writer_add_truth(writer, truth->positions, count, truth->depth, error)) &&
           append_table(writer, "distances", H5T_NATIVE_DOUBLE, truth->distances, count,
                        truth->depth, error) &&
           annb_assembly_settle(writer->assembly, NULL, error);
}

static bool complete_truth(annb_writer *writer, annb_dataset *dataset,
                           const annb_searcher *searcher, GError **error) {
    if (!annb_load_vectors(dataset, false, error)) {
        return false;
    }
    g_autoptr(annb_truth) truth = writer->truth_depth
                                      ? measure_given(writer, dataset, searcher, error)
                                      : search_all(dataset, searcher, error);
    g_clear_pointer(&dataset->source, annb_source_free);
    if (!truth || !settle_truth(writer, truth, error)) {
        return false;
    }
    /* Truth that was just searched needs no check when the file is first used. */
    if (truth->searched_count && annb_hash_file(writer->draft->draft_path, &dataset->hash, NULL)) {
        annb_truth_cache_put(dataset, NULL, truth);
    }
    return true;
}

bool annb_writer_finish(annb_writer *writer, const annb_searcher *searcher, GError **error) {
    if (!check_complete(writer, error) || !settle_vectors(writer, error)) {
        return false;
    }
    /* Reading it back also holds it to the limits. */
    g_autoptr(annb_dataset) dataset =
        annb_load_header(writer->draft->draft_path, &(annb_dataset_request){0}, error);
    bool wants_truth = searcher || writer->truth_depth;
    return dataset && (!wants_truth || complete_truth(writer, dataset, searcher, error)) &&
           annb_draft_publish(writer->draft, error);
}

void annb_writer_free(annb_writer *writer) {
    g_clear_pointer(&writer->assembly, annb_assembly_free);
    g_clear_pointer(&writer->draft, annb_draft_free);
    annb_value_clear(&writer->column_lengths);
    g_free(writer);
}
