/* Loads a plugin, checks its table, and turns its description into a value. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>

#include "worker/worker.h"

/* Copies a growable struct of any age into one of this host's size. */
static void adopt(void *target, size_t size, const void *source) {
    memset(target, 0, size);
    if (source) {
        size_t given = *(const uint32_t *)source;
        memcpy(target, source, given < size ? given : size);
    }
}

static ann_status explain_refusal(const char *path, const char *cause, ann_message *error) {
    /* The message begins with the file at fault, which may be a library that the plugin needs. */
    if (strncmp(cause, path, strlen(path)) != 0 && strstr(cause, strerror(ENOENT))) {
        return ann_fail(error, ANN_UNSUPPORTED, "a library that it needs is not installed: %s",
                        cause);
    }
    return ann_fail(error, ANN_FAILED, "cannot be loaded as a shared object: %s", cause);
}

static ann_status open_table(const char *path, const ann_plugin_v1 **found, ann_message *error) {
    /* Never closed: a library's threads and exit handlers outlive its use. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return explain_refusal(path, dlerror(), error);
    }
    const ann_plugin_v1 *(*entry)(void) = NULL;
    *(void **)&entry = dlsym(library, "ann_plugin_entry");
    const ann_plugin_v1 *table = entry ? entry() : NULL;
    if (!table) {
        return ann_fail(error, ANN_FAILED, "not an annb plugin: %s",
                        entry ? "ann_plugin_entry returned NULL"
                              : "it does not export ann_plugin_entry");
    }
    if (table->abi_version != ANN_ABI_VERSION) {
        return ann_fail(error, ANN_FAILED, "built for ABI version %u, but this host has version %u",
                        table->abi_version, ANN_ABI_VERSION);
    }
    *found = table;
    return ANN_OK;
}

static ann_status adopt_table(ann_plugin_v1 *plugin, const ann_plugin_v1 *table,
                              ann_message *error) {
    adopt(plugin, sizeof *plugin, table);
    const char *missing = !plugin->description                           ? "description"
                          : !plugin->create                              ? "create"
                          : !plugin->destroy                             ? "destroy"
                          : !plugin->fit                                 ? "fit"
                          : !plugin->query                               ? "query"
                          : plugin->open_client && !plugin->close_client ? "close_client"
                          : plugin->close_client && !plugin->open_client ? "open_client"
                                                                         : NULL;
    return missing ? ann_fail(error, ANN_FAILED, "its table of size %u lacks `%s`", plugin->size,
                              missing)
                   : ANN_OK;
}

static const void *find_capability(const ann_description *description, const char *id) {
    for (const ann_capability *entry = description->capabilities; entry && entry->id; entry++) {
        if (strcmp(entry->id, id) == 0) {
            return entry->table;
        }
    }
    return NULL;
}

static ann_status adopt_capabilities(annb_worker *worker, const ann_description *description,
                                     ann_value *names, ann_message *error) {
    adopt(&worker->filter, sizeof worker->filter,
          find_capability(description, ANN_CAPABILITY_FILTER));
    adopt(&worker->mutate, sizeof worker->mutate,
          find_capability(description, ANN_CAPABILITY_MUTATE));
    adopt(&worker->counters, sizeof worker->counters,
          find_capability(description, ANN_CAPABILITY_COUNTERS));
    adopt(&worker->server, sizeof worker->server,
          find_capability(description, ANN_CAPABILITY_SERVER));
    adopt(&worker->plan, sizeof worker->plan, find_capability(description, ANN_CAPABILITY_PLAN));
    adopt(&worker->save, sizeof worker->save, find_capability(description, ANN_CAPABILITY_SAVE));
    const struct {
        const char *name;
        bool claimed, complete;
    } abilities[] = {
        {"clients", worker->plugin.open_client, true},
        {"prepare", worker->plugin.prepare_query, true},
        {"batch", worker->plugin.batch_query, true},
        {"filter", worker->filter.size, worker->filter.query},
        {"mutate", worker->mutate.size, worker->mutate.insert && worker->mutate.remove},
        {"repair", worker->mutate.repair, true},
        {"reads_during_writes", worker->mutate.flags & ANN_READS_DURING_WRITES,
         worker->plugin.open_client},
        {"counters", worker->counters.size, worker->counters.read && worker->counters.names},
        {"server", worker->server.size, worker->server.start && worker->server.stop},
        {"external_server", worker->server.flags & ANN_EXTERNAL_SERVER, true},
        {"plan", worker->plan.size, worker->plan.explain},
        {"save", worker->save.size, worker->save.save && worker->save.load},
    };
    for (size_t i = 0; i < ANN_COUNT(abilities); i++) {
        if (abilities[i].claimed && !abilities[i].complete) {
            return ann_fail(error, ANN_FAILED, "it claims `%s`, but lacks a call that this needs",
                            abilities[i].name);
        }
        if (abilities[i].claimed) {
            annb_value_append(names, annb_value_text(abilities[i].name));
        }
    }
    return ANN_OK;
}

static ann_value parameter_value(const ann_parameter *parameter) {
    ann_value value = annb_value_map();
    annb_put_text(&value, "name", parameter->name);
    annb_put_integer(&value, "type", parameter->type);
    annb_put_integer(&value, "flags", (int64_t)parameter->flags);
    annb_put_real(&value, "minimum", parameter->minimum);
    annb_put_real(&value, "maximum", parameter->maximum);
    annb_put_text(&value, "default", parameter->default_value);
    annb_put_text(&value, "sweep", parameter->sweep);
    annb_put_text(&value, "choices", parameter->choices);
    annb_put_text(&value, "help", parameter->help);
    return value;
}

static ann_status list_parameters(const annb_worker *worker, const ann_description *description,
                                  ann_value *list, ann_message *error) {
    const char *at = (const char *)description->parameters;
    for (uint32_t i = 0; i < description->parameter_count; i++) {
        ann_parameter parameter;
        adopt(&parameter, sizeof parameter, at);
        if (!at || !parameter.name) {
            return ann_fail(error, ANN_FAILED, "its parameter %u lacks a size or a name", i);
        }
        if ((parameter.flags & ANN_FOR_QUERY) && !worker->plugin.set_query_arguments) {
            return ann_fail(error, ANN_FAILED,
                            "it declares the query parameter '%s', but has no set_query_arguments",
                            parameter.name);
        }
        annb_value_append(list, parameter_value(&parameter));
        at += parameter.size;
    }
    return ANN_OK;
}

static ann_status report(annb_worker *worker, const ann_description *description, ann_value *reply,
                         ann_message *error) {
    if (!description->name || !description->metrics || !description->elements) {
        return ann_fail(error, ANN_FAILED, "its description lacks a size, name, metric or element");
    }
    annb_put_text(reply, "name", description->name);
    annb_put_text(reply, "version", description->version);
    annb_put_text(reply, "family", description->family);
    annb_put_text(reply, "instruction_set", description->instruction_set);
    annb_put_boolean(reply, "open_arguments", description->flags & ANN_OPEN_ARGUMENTS);
    annb_put_integer(reply, "metrics", description->metrics);
    annb_put_integer(reply, "elements", description->elements);
    annb_put_integer(reply, "build_modes",
                     description->build_modes ? description->build_modes : ANN_BUILD_BULK);
    ann_value *parameters = annb_value_put(reply, "parameters", annb_value_list());
    ann_status status = list_parameters(worker, description, parameters, error);
    ann_value *names = annb_value_put(reply, "capabilities", annb_value_list());
    return status != ANN_OK ? status : adopt_capabilities(worker, description, names, error);
}

ann_status annb_worker_load(annb_worker *worker, annb_message *command, ann_value *reply,
                            ann_message *error) {
    /* A library built with -Ofast turns denormals off for the whole process as it loads. */
    fenv_t floating_point;
    fegetenv(&floating_point);
    const ann_plugin_v1 *table = NULL;
    ann_status status = open_table(ann_text(&command->body, "path"), &table, error);
    status = status != ANN_OK ? status : adopt_table(&worker->plugin, table, error);
    if (status != ANN_OK) {
        return status;
    }
    ann_description description;
    adopt(&description, sizeof description, worker->plugin.description);
    description.size = sizeof description;
    worker->definition = annb_value_copy(ann_find(&command->body, "definition"));
    if (worker->plugin.describe) {
        status = worker->plugin.describe(&worker->definition, ann_find(&command->body, "options"),
                                         &description, error);
        status = status != ANN_OK ? status : adopt_table(&worker->plugin, table, error);
    }
    fesetenv(&floating_point);
    return status != ANN_OK ? status : report(worker, &description, reply, error);
}
