/* Identifies the server, starts or joins it, and reads its settings back. */
#include "common/engine/service.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>

#include "common/engine/address.h"
#include "common/engine/connection.h"

static engine_text read_setting(const engine_service *service, const char *name) {
    engine_text value = {0};
    ann_message cause = {""};
    if (service->driver->read_setting(service->connection, name, &value, &cause) != ANN_OK) {
        engine_append(&value, "unknown: %s", cause.text);
    }
    return value;
}

/* An FNV-1a hash, so that a server whose owner has tuned it since is measured afresh. */
static uint32_t hash_settings(const engine_service *service) {
    uint32_t hash = 2166136261U;
    for (const char *const *name = service->driver->settings; *name; name++) {
        engine_text value = read_setting(service, *name);
        for (size_t i = 0; i <= value.length; i++) {
            hash = (hash ^ (unsigned char)value.text[i]) * 16777619U;
        }
    }
    return hash;
}

static ann_status connect_service(engine_service *service, ann_message *error) {
    return engine_reconnect(service->driver, &service->context, &service->connection, error);
}

static ann_status describe_own(engine_service *service, ann_message *error) {
    engine_text *version = &service->program.version;
    ann_status status = connect_service(service, error);
    if (status == ANN_OK) {
        status = service->driver->identify(service->connection, version, error);
    }
    if (status == ANN_OK) {
        engine_append(version, ", settings %08" PRIx32, hash_settings(service));
    }
    engine_disconnect(service->driver, &service->connection);
    if (status != ANN_FAILED) {
        return status;
    }
    /* The start will meet the same fault, and that makes a record of it. */
    *version = (engine_text){0};
    engine_append(version, "unreachable");
    return ANN_OK;
}

ann_status engine_service_describe(engine_service *service, const char *address,
                                   ann_message *error) {
    /* Not every client library guards its writes to a server that has gone. */
    signal(SIGPIPE, SIG_IGN);
    if (!address || !*address) {
        return engine_locate(service->driver, &service->program, error);
    }
    engine_append(&service->address, "%s", address);
    service->context.address = service->address.text;
    ann_status status = engine_address_check(address, error);
    return status != ANN_OK ? status : describe_own(service, error);
}

static ann_status check_limits(const engine_service *service, ann_message *error) {
    const ann_setup *setup = service->context.setup;
    const engine_driver *driver = service->driver;
    uint32_t most = setup->element == ANN_BITS ? driver->most_bits : driver->most_dimensions;
    if (setup->dimension > most) {
        return ann_fail(error, ANN_UNSUPPORTED, "%s indexes at most %u dimensions, not %u",
                        driver->description->name, most, setup->dimension);
    }
    if (setup->column_count > ENGINE_MOST_COLUMNS) {
        return ann_fail(error, ANN_UNSUPPORTED, "the plugin takes at most %d filter columns",
                        ENGINE_MOST_COLUMNS);
    }
    return ANN_OK;
}

static ann_status name_table(engine_context *context, ann_message *error) {
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) != sizeof random) {
        return ann_fail(error, ANN_FAILED, "cannot draw a table's name: %s", strerror(errno));
    }
    snprintf(context->table, sizeof context->table, "annb_%016" PRIx64, random);
    return ANN_OK;
}

static ann_status join_own(engine_service *service, ann_message *error) {
    const engine_context *context = &service->context;
    ann_status status = connect_service(service, error);
    if (status != ANN_OK) {
        return status;
    }
    context->server->report_asymmetry("The server is the user's own: it keeps its settings, and "
                                      "the profile chooses only index and query arguments.");
    return engine_janitor_start(&service->janitor, service->driver, context, error);
}

static ann_status report_settings(const engine_service *service, ann_message *error) {
    const ann_server_setup *server = service->context.server;
    engine_text identity = {0};
    ann_status status = service->driver->identify(service->connection, &identity, error);
    if (status != ANN_OK) {
        return status;
    }
    server->report_setting("version", identity.text);
    for (const char *const *name = service->driver->settings; *name; name++) {
        if (!ann_find(server->settings, *name)) {
            server->report_setting(*name, read_setting(service, *name).text);
        }
    }
    for (uint32_t i = 0; i < server->settings->count; i++) {
        const char *name = server->settings->as.items[i].key;
        server->report_setting(name, read_setting(service, name).text);
    }
    return ANN_OK;
}

ann_status engine_service_start(engine_service *service, const ann_setup *setup,
                                const ann_server_setup *server, ann_message *error) {
    engine_context *context = &service->context;
    context->setup = setup;
    context->server = server;
    ann_status status = check_limits(service, error);
    status = status != ANN_OK ? status : name_table(context, error);
    if (status == ANN_OK) {
        status = context->address ? join_own(service, error)
                                  : engine_private_start(&service->private_server, service->driver,
                                                         service->program.path.text, context,
                                                         &service->connection, error);
    }
    status = status != ANN_OK ? status : report_settings(service, error);
    if (status == ANN_OK && service->driver->admit) {
        status = service->driver->admit(service->connection, error);
    }
    if (engine_service_check(service, status, error) != ANN_OK) {
        engine_service_stop(service);
    }
    return status;
}

void engine_service_stop(engine_service *service) {
    engine_disconnect(service->driver, &service->connection);
    engine_janitor_finish(&service->janitor);
    engine_private_stop(&service->private_server);
}

void engine_service_revive(engine_service *service) {
    ann_message cause = {""};
    if (service->driver->identify(service->connection, &(engine_text){0}, &cause) != ANN_OK) {
        connect_service(service, &cause);
    }
}

ann_status engine_service_check(const engine_service *service, ann_status status,
                                ann_message *error) {
    if (status == ANN_FAILED) {
        engine_private_add_evidence(&service->private_server, error);
    }
    return status;
}
