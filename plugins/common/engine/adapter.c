/* The plugin ABI over a driver: the order of a build, batches, clients and capabilities. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "common/engine/connection.h"
#include "common/engine/service.h"

/* A process holds one index, and the calls that start and stop a server take no handle. */
static engine_service service;

typedef struct {
    engine_connection *connection;
    engine_shape prepared; /* k is 0 before the first search */
} client;

static ann_status checked(ann_status status, ann_message *error) {
    return engine_service_check(&service, status, error);
}

static ann_status start(const ann_setup *setup, const ann_server_setup *server,
                        ann_message *error) {
    return engine_service_start(&service, setup, server, error);
}

static void stop(void) {
    engine_service_stop(&service);
}

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    *index = &service;
    return service.connection ? ANN_OK : ann_fail(error, ANN_FAILED, "no server was started");
}

/* The table goes when the server is stopped. */
static void destroy(void *index) {}

ann_status engine_check_written(uint64_t written, uint64_t given, ann_message *error) {
    return written == given
               ? ANN_OK
               : ann_fail(error, ANN_FAILED, "the server changed %" PRIu64 " rows, not %" PRIu64,
                          written, given);
}

static ann_status insert_slice(engine_connection *connection, const ann_rows *rows, uint64_t first,
                               uint64_t count, ann_message *error) {
    ann_vectors vectors = ann_slice(rows->vectors, first, count);
    const int64_t *columns[ENGINE_MOST_COLUMNS];
    for (uint32_t column = 0; column < rows->column_count; column++) {
        columns[column] = rows->columns[column] + first;
    }
    ann_rows slice = {sizeof slice, rows->column_count, &vectors, rows->ids + first, columns};
    return service.driver->insert(connection, &slice, error);
}

static uint64_t batch_size(uint64_t first, uint64_t total) {
    return total - first < ENGINE_BATCH_ROWS ? total - first : ENGINE_BATCH_ROWS;
}

/* `progress` may be NULL. */
static ann_status insert_batches(engine_connection *connection, const ann_rows *rows,
                                 void (*progress)(uint64_t, uint64_t), ann_message *error) {
    uint64_t total = rows->vectors->count;
    ann_status status = ANN_OK;
    for (uint64_t first = 0; first < total && status == ANN_OK; first += ENGINE_BATCH_ROWS) {
        if (progress) {
            progress(first, total);
        }
        status = insert_slice(connection, rows, first, batch_size(first, total), error);
    }
    return status;
}

static ann_status step(ann_status (*call)(engine_connection *, ann_message *), ann_message *error) {
    return call ? call(service.connection, error) : ANN_OK;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static ann_status load_then_index(const ann_rows *rows, ann_message *error) {
    double began = seconds_now();
    ann_status status = service.driver->load
                            ? service.driver->load(service.connection, rows, error)
                            : insert_batches(service.connection, rows, NULL, error);
    if (status != ANN_OK) {
        return status;
    }
    engine_text line = {0};
    engine_append(&line, "loaded %" PRIu64 " rows in %.6f s", rows->vectors->count,
                  seconds_now() - began);
    service.context.setup->host->log(line.text);
    return step(service.driver->create_index, error);
}

static ann_status index_then_load(const ann_rows *rows, ann_message *error) {
    ann_status status = step(service.driver->create_index, error);
    return status != ANN_OK ? status
                            : insert_batches(service.connection, rows,
                                             service.context.setup->host->progress, error);
}

static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    ann_status status = step(service.driver->create_table, error);
    if (status == ANN_OK) {
        status = service.context.setup->build_mode == ANN_BUILD_BULK ? load_then_index(rows, error)
                                                                     : index_then_load(rows, error);
    }
    return checked(status != ANN_OK ? status : step(service.driver->finish_build, error), error);
}

static ann_status set_query_arguments(void *index, const ann_value *arguments, ann_message *error) {
    service.driver->configure(arguments);
    return ANN_OK;
}

static void close_client(void *handle) {
    client *self = handle;
    engine_disconnect(service.driver, &self->connection);
    free(self);
}

static ann_status open_client(void *index, void **handle, ann_message *error) {
    client *self = calloc(1, sizeof *self);
    if (!self) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no memory for a client");
    }
    ann_status status =
        engine_reconnect(service.driver, &service.context, &self->connection, error);
    if (status == ANN_OK) {
        *handle = self;
    } else {
        close_client(self);
    }
    return checked(status, error);
}

/* The ABI tells k only with a query, so a client prepares during its warm-up. */
static ann_status prepare(client *self, uint32_t k, const ann_filter *filter, ann_message *error) {
    engine_shape shape = {k, filter ? (int32_t)filter->column : ENGINE_NO_FILTER};
    if (shape.k == self->prepared.k && shape.column == self->prepared.column) {
        return ANN_OK;
    }
    ann_status status = service.driver->prepare(self->connection, shape, error);
    self->prepared = status == ANN_OK ? shape : (engine_shape){0};
    return status;
}

static ann_status filtered_query(void *handle, const ann_vectors *query, uint32_t k,
                                 const ann_filter *filter, ann_id *ids, ann_message *error) {
    client *self = handle;
    ann_status status = prepare(self, k, filter, error);
    if (status == ANN_OK) {
        status = service.driver->search(self->connection, query->data, filter ? filter->below : 0,
                                        ids, error);
    }
    return checked(status, error);
}

static ann_status query(void *handle, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    return filtered_query(handle, queries, k, NULL, ids, error);
}

static ann_status explain(void *handle, const ann_vectors *query, uint32_t k,
                          const ann_filter *filter, uint32_t *index_used, ann_message *plan) {
    client *self = handle;
    ann_status status = prepare(self, k, filter, plan);
    if (status == ANN_OK) {
        status = service.driver->explain(self->connection, query->data, filter ? filter->below : 0,
                                         index_used, plan);
    }
    return checked(status, plan);
}

static ann_status insert(void *handle, const ann_rows *rows, ann_message *error) {
    return checked(insert_batches(((client *)handle)->connection, rows, NULL, error), error);
}

static ann_status remove_rows(void *handle, const ann_id *ids, uint64_t count, ann_message *error) {
    ann_status status = ANN_OK;
    for (uint64_t first = 0; first < count && status == ANN_OK; first += ENGINE_BATCH_ROWS) {
        status = service.driver->remove(((client *)handle)->connection, ids + first,
                                        batch_size(first, count), error);
    }
    return checked(status, error);
}

static ann_status repair(void *index, ann_message *error) {
    engine_service_revive(&service);
    return checked(step(service.driver->repair, error), error);
}

static uint64_t measure(bool whole_table) {
    engine_service_revive(&service);
    return service.driver->measure(service.connection, whole_table);
}

static uint64_t get_memory_usage(void *index) {
    return measure(false);
}

static uint64_t get_disk_usage(void *index) {
    return measure(true);
}

static const ann_filter_v1 filter_table = {.size = sizeof filter_table, .query = filtered_query};
static const ann_plan_v1 plan_table = {.size = sizeof plan_table, .explain = explain};
static ann_server_v1 server_table = {.size = sizeof server_table, .start = start, .stop = stop};
static ann_mutate_v1 mutate_table = {
    .size = sizeof mutate_table,
    .flags = ANN_READS_DURING_WRITES,
    .insert = insert,
    .remove = remove_rows,
};

static const ann_capability capabilities[] = {
    {ANN_CAPABILITY_FILTER, &filter_table},
    {ANN_CAPABILITY_MUTATE, &mutate_table},
    {ANN_CAPABILITY_PLAN, &plan_table},
    {ANN_CAPABILITY_SERVER, &server_table},
    {NULL, NULL},
};

static ann_status describe(const ann_value *definition, const ann_value *options,
                           ann_description *description, ann_message *error) {
    const engine_driver *driver = service.driver;
    if (driver->choose) {
        driver->choose(definition, description);
    }
    ann_status status = engine_service_describe(&service, ann_text(options, "server"), error);
    server_table.flags = service.context.address ? ANN_EXTERNAL_SERVER : 0;
    mutate_table.repair = driver->repair ? repair : NULL;
    description->capabilities = capabilities;
    description->version = service.program.version.text;
    return status;
}

const ann_plugin_v1 *engine_plugin(const engine_driver *driver) {
    static ann_plugin_v1 plugin = {
        .size = sizeof plugin,
        .abi_version = ANN_ABI_VERSION,
        .create = create,
        .destroy = destroy,
        .fit = fit,
        .query = query,
        .set_query_arguments = set_query_arguments,
        .open_client = open_client,
        .close_client = close_client,
        .get_memory_usage = get_memory_usage,
        .get_disk_usage = get_disk_usage,
        .describe = describe,
    };
    if (!service.driver) {
        service.driver = driver;
        service.private_server = (engine_private_server)ENGINE_NO_PRIVATE_SERVER;
        plugin.description = driver->description;
    }
    return &plugin;
}
