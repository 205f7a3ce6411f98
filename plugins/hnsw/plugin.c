/* Adapts the HNSW library to the ABI. */
#include <stdlib.h>

#include "common/hnsw_parameters.h"
#include "hnsw/hnsw.h"

typedef struct {
    hnsw_settings settings;
    uint32_t column_count;
    uint32_t width;
    hnsw *index;
} instance;

typedef struct {
    const instance *owner;
    hnsw_client *client;
} session;

static ann_status report(hnsw_status status, ann_message *error) {
    switch (status) {
    case HNSW_OK:
        return ANN_OK;
    case HNSW_TOO_LARGE:
        return ann_fail(error, ANN_UNSUPPORTED,
                        "hnsw takes fewer than 2^31 rows, of at most 32768 numbers or 262144 bits");
    case HNSW_UNKNOWN_ID:
        return ann_fail(error, ANN_FAILED, "hnsw was asked to remove an id that it does not hold");
    default:
        return ann_fail(error, ANN_OUT_OF_MEMORY, "hnsw is out of memory");
    }
}

static ann_status create(const ann_setup *setup, void **handle, ann_message *error) {
    if ((setup->metric == ANN_HAMMING) != (setup->element == ANN_BITS)) {
        return ann_fail(error, ANN_UNSUPPORTED, "hnsw takes bits with hamming, and only then");
    }
    hnsw_settings settings = {
        .metric = setup->metric,
        .degree = ann_integer(setup->arguments, "M"),
        .build_width = ann_integer(setup->arguments, "efConstruction"),
        .threads = setup->build_threads,
        .progress = setup->host->progress,
    };
    ann_status status = isa_choose(&settings.set, error);
    if (status != ANN_OK) {
        return status;
    }
    instance *self = malloc(sizeof *self);
    if (!self) {
        return report(HNSW_NO_MEMORY, error);
    }
    *self = (instance){.settings = settings, .column_count = setup->column_count};
    *handle = self;
    return ANN_OK;
}

static void destroy(void *handle) {
    instance *self = handle;
    if (self->index) {
        hnsw_destroy(self->index);
    }
    free(self);
}

static ann_status fit(void *handle, const ann_rows *rows, ann_message *error) {
    instance *self = handle;
    return report(hnsw_build(&self->settings, rows, &self->index), error);
}

static ann_status save(void *handle, const char *folder, ann_message *error) {
    return archive_save(folder, hnsw_transfer, ((instance *)handle)->index, error);
}

static ann_status load(void *handle, const char *folder, const ann_rows *rows, ann_message *error) {
    instance *self = handle;
    ann_status status = report(hnsw_prepare(&self->settings, rows, &self->index), error);
    return status != ANN_OK ? status : archive_load(folder, hnsw_transfer, self->index, error);
}

static ann_status set_query_arguments(void *handle, const ann_value *arguments,
                                      ann_message *error) {
    ((instance *)handle)->width = ann_integer(arguments, "ef");
    return ANN_OK;
}

static ann_status open_client(void *handle, void **client, ann_message *error) {
    const instance *owner = handle;
    session *self = malloc(sizeof *self);
    if (!self || !(self->client = hnsw_open(owner->index))) {
        free(self);
        return report(HNSW_NO_MEMORY, error);
    }
    self->owner = owner;
    *client = self;
    return ANN_OK;
}

static void close_client(void *client) {
    hnsw_close(((session *)client)->client);
    free(client);
}

static ann_status filtered_query(void *client, const ann_vectors *queries, uint32_t k,
                                 const ann_filter *filter, ann_id *ids, ann_message *error) {
    const session *self = client;
    if (filter && filter->column >= self->owner->column_count) {
        return ann_fail(error, ANN_FAILED, "hnsw was asked to filter on a column that it lacks");
    }
    hnsw_query request = {queries->data, k, self->owner->width, filter};
    return report(hnsw_search(self->client, &request, ids), error);
}

static ann_status query(void *client, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    return filtered_query(client, queries, k, NULL, ids, error);
}

static ann_status insert(void *client, const ann_rows *rows, ann_message *error) {
    return report(hnsw_insert(((session *)client)->owner->index, rows), error);
}

static ann_status remove_rows(void *client, const ann_id *ids, uint64_t count, ann_message *error) {
    return report(hnsw_remove(((session *)client)->owner->index, ids, count), error);
}

static ann_status repair(void *handle, ann_message *error) {
    return report(hnsw_repair(((instance *)handle)->index), error);
}

static void read_counters(void *client, uint64_t *totals) {
    totals[0] = hnsw_distance_count(((session *)client)->client);
}

static uint64_t get_memory_usage(void *handle) {
    const instance *self = handle;
    return self->index ? hnsw_bytes(self->index) : 0;
}

static void get_label(void *handle, ann_message *label) {
    const instance *self = handle;
    snprintf(label->text, sizeof label->text, "hnsw(M=%u, efConstruction=%u, ef=%u)",
             self->settings.degree, self->settings.build_width, self->width);
}

static const ann_filter_v1 filter_table = {.size = sizeof filter_table, .query = filtered_query};

static const ann_mutate_v1 mutate_table = {
    .size = sizeof mutate_table,
    .flags = ANN_READS_DURING_WRITES,
    .insert = insert,
    .remove = remove_rows,
    .repair = repair,
};

static const ann_save_v1 save_table = {.size = sizeof save_table, .save = save, .load = load};

static const char *const counter_names[] = {ANN_COUNTER_DISTANCES};

static const ann_counters_v1 counters_table = {
    .size = sizeof counters_table,
    .count = ANN_COUNT(counter_names),
    .names = counter_names,
    .read = read_counters,
};

static const ann_capability capabilities[] = {
    {ANN_CAPABILITY_FILTER, &filter_table},
    {ANN_CAPABILITY_MUTATE, &mutate_table},
    {ANN_CAPABILITY_COUNTERS, &counters_table},
    {ANN_CAPABILITY_SAVE, &save_table},
    {NULL, NULL},
};

static const ann_description description = {
    .size = sizeof description,
    .name = "hnsw",
    .version = ANNB_VERSION,
    .family = "hnsw",
    .metrics = ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP | ANN_HAMMING,
    .elements = ANN_F32 | ANN_I8 | ANN_U8 | ANN_BITS,
    .parameters = hnsw_parameters,
    .parameter_count = HNSW_PARAMETER_COUNT,
    .build_modes = ANN_BUILD_BULK,
    .capabilities = capabilities,
};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_plugin_v1 plugin = {
        .size = sizeof plugin,
        .abi_version = ANN_ABI_VERSION,
        .description = &description,
        .create = create,
        .destroy = destroy,
        .fit = fit,
        .query = query,
        .set_query_arguments = set_query_arguments,
        .open_client = open_client,
        .close_client = close_client,
        .get_memory_usage = get_memory_usage,
        .get_label = get_label,
        .describe = isa_describe,
    };
    return &plugin;
}
