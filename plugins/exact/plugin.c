/* Connects the exact index to the ABI. */
#include <ann/sdk.h>

#include "common/isa.h"
#include "exact/index.h"

static ann_status status_of(bool had_memory, const char *purpose, ann_message *error) {
    return had_memory ? ANN_OK : ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for %s", purpose);
}

static ann_status check_setup(const ann_setup *setup, ann_message *error) {
    uint32_t metrics = setup->element == ANN_SETS   ? ANN_JACCARD
                       : setup->element == ANN_BITS ? ANN_HAMMING | ANN_JACCARD
                                                    : ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP;
    if (!(setup->metric & metrics)) {
        return ann_fail(error, ANN_UNSUPPORTED, "the metric does not apply to this element type");
    }
    if (!(setup->element & (ANN_BITS | ANN_SETS)) && setup->dimension > EXACT_MOST_DIMENSIONS) {
        return ann_fail(error, ANN_UNSUPPORTED,
                        "the vectors have %u dimensions, and the most is %d", setup->dimension,
                        EXACT_MOST_DIMENSIONS);
    }
    return ANN_OK;
}

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    exact_settings settings = {
        .metric = setup->metric,
        .element = setup->element,
        .dimension = setup->dimension,
        .column_count = setup->column_count,
        .build_threads = setup->build_threads ? setup->build_threads : 1,
        .batch_threads = setup->batch_threads ? setup->batch_threads : 1,
    };
    ann_status status = check_setup(setup, error);
    if (status != ANN_OK || (status = isa_choose(&settings.instruction_set, error)) != ANN_OK) {
        return status;
    }
    *index = exact_create(&settings);
    return status_of(*index, "the index", error);
}

static void destroy(void *index) {
    exact_destroy(index);
}

static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    return status_of(exact_insert(index, rows), "the rows", error);
}

static ann_status save(void *index, const char *folder, ann_message *error) {
    return archive_save(folder, exact_transfer, index, error);
}

static ann_status load(void *index, const char *folder, const ann_rows *rows, ann_message *error) {
    return archive_load(folder, exact_transfer, index, error);
}

static uint64_t get_memory_usage(void *index) {
    return exact_memory(index);
}

static ann_status open_client(void *index, void **client, ann_message *error) {
    *client = exact_open(index);
    return status_of(*client, "a client", error);
}

static void close_client(void *client) {
    exact_close(client);
}

static ann_status filtered_query(void *client, const ann_vectors *queries, uint32_t k,
                                 const ann_filter *filter, ann_id *ids, ann_message *error) {
    if (filter && filter->column >= exact_settings_of(exact_index_of(client))->column_count) {
        return ann_fail(error, ANN_FAILED, "the filter names column %llu, which the rows lack",
                        (unsigned long long)filter->column);
    }
    return status_of(exact_search(client, queries, k, filter, ids), "the search", error);
}

static ann_status query(void *client, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    return filtered_query(client, queries, k, NULL, ids, error);
}

static ann_status insert_rows(void *client, const ann_rows *rows, ann_message *error) {
    return fit(exact_index_of(client), rows, error);
}

static ann_status remove_rows(void *client, const ann_id *ids, uint64_t count, ann_message *error) {
    return status_of(exact_remove(exact_index_of(client), ids, count), "the removal", error);
}

static const ann_description description = {
    .size = sizeof description,
    .name = "exact",
    .version = ANNB_VERSION,
    .family = "flat",
    .metrics = ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP | ANN_HAMMING | ANN_JACCARD,
    .elements = ANN_F32 | ANN_F64 | ANN_F16 | ANN_I8 | ANN_U8 | ANN_BITS | ANN_SETS,
    .build_modes = ANN_BUILD_BULK,
    .capabilities =
        (const ann_capability[]){
            {ANN_CAPABILITY_FILTER,
             &(const ann_filter_v1){.size = sizeof(ann_filter_v1), .query = filtered_query}},
            {ANN_CAPABILITY_MUTATE, &(const ann_mutate_v1){.size = sizeof(ann_mutate_v1),
                                                           .flags = ANN_READS_DURING_WRITES,
                                                           .insert = insert_rows,
                                                           .remove = remove_rows}},
            {ANN_CAPABILITY_SAVE,
             &(const ann_save_v1){.size = sizeof(ann_save_v1), .save = save, .load = load}},
            {NULL, NULL},
        },
};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_plugin_v1 table = {
        .size = sizeof table,
        .abi_version = ANN_ABI_VERSION,
        .description = &description,
        .describe = isa_describe,
        .create = create,
        .destroy = destroy,
        .fit = fit,
        .get_memory_usage = get_memory_usage,
        .open_client = open_client,
        .close_client = close_client,
        .query = query,
        .batch_query = query,
    };
    return &table;
}
