/* The table through which the host drives an index, and the one symbol that a plugin exports.
 *
 * Order: describe, create, fit; then for each point set_query_arguments, open_client, queries and
 * close_client; at last destroy. A process holds one index at a time.
 *
 * Threads: a call that takes the index comes from the main thread, while no other call runs. A
 * call that takes a client may come from any thread and beside calls on other clients, but one
 * client is in one call at a time.
 *
 * Ownership: what the host passes is valid until the call returns, unless it says otherwise here.
 *
 * Growth: a struct that starts with `size` only gains fields at its end. Set `size` to its sizeof,
 * and leave what you do not need zero. */
#ifndef ANN_PLUGIN_H
#define ANN_PLUGIN_H

#include "description.h"
#include "vectors.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ANN_ABI_VERSION 1U

/* Valid until the process ends. Any thread may call these, but not from a query: it costs time. */
typedef struct ann_host {
    uint32_t size;
    uint32_t reserved;
    void (*log)(const char *line);
    void (*progress)(uint64_t done, uint64_t total); /* Of `fit`, in any unit */
} ann_host;

/* Valid, with all that it points to, until `destroy` returns. */
typedef struct ann_setup {
    uint32_t size;
    uint32_t metric;
    uint32_t element; /* Of rows and queries alike */
    uint32_t dimension;
    uint64_t row_count;     /* That `fit` will get: at least 1 */
    uint32_t column_count;  /* Integer attributes of each row; 0 without the filter capability */
    uint32_t build_mode;    /* One of those that the plugin declares */
    uint32_t build_threads; /* Cores for `fit` and for writes */
    uint32_t batch_threads; /* Cores for `batch_query` */
    uint64_t memory_limit;  /* In bytes */
    const ann_value *arguments;  /* A map with every build parameter, typed as declared */
    const ann_value *options;    /* A map with every option, typed as declared */
    const ann_value *definition; /* A map: the config's entry without its run groups, or empty */
    const char *scratch_folder;  /* Private, and removed after the process ends */
    const ann_host *host;
} ann_setup;

/* Writes the ids of up to k rows for each query, nearest first: those of query i start at
 * ids[i * k]. The host owns `ids` and has filled it with ANN_NO_ID, so a short answer leaves the
 * rest alone. k may exceed the number of rows. Nothing that was found for one call may be kept to
 * answer another: the same queries come again. */
typedef ann_status (*ann_query_call)(void *client, const ann_vectors *queries, uint32_t k,
                                     ann_id *ids, ann_message *error);

typedef struct ann_plugin_v1 {
    uint32_t size;
    uint32_t abi_version;               /* ANN_ABI_VERSION */
    const ann_description *description; /* Required */

    /* Required. It is timed with `fit`. */
    ann_status (*create)(const ann_setup *setup, void **index, ann_message *error);
    /* Required. Follows every `create` that succeeded, whatever came of `fit`. */
    void (*destroy)(void *index);
    /* Required, and called once. Returns when the index is ready for queries. The rows are
     * unmapped afterwards: copy what you keep. */
    ann_status (*fit)(void *index, const ann_rows *rows, ann_message *error);
    /* Required. Gets one query. */
    ann_query_call query;

    /* Required with query parameters. `arguments` is a map with each of them. No client is open. */
    ann_status (*set_query_arguments)(void *index, const ann_value *arguments, ann_message *error);
    /* Gets the query or batch that the client's next `query` or `batch_query` will get, and may
     * keep pointers to its vectors until that call returns. Its time counts. */
    ann_status (*prepare_query)(void *client, const ann_vectors *queries, uint32_t k,
                                ann_message *error);
    /* Gets all queries at once, and may use setup->batch_threads. Without it, the host shares a
     * batch among clients on threads of its own. */
    ann_query_call batch_query;

    /* Both or neither. A client is scratch space or a connection, made off the clock. Without
     * these, the index is the only client. */
    ann_status (*open_client)(void *index, void **client, ann_message *error);
    void (*close_client)(void *client);

    /* Bytes of the index, or 0 if unknown. The host measures too, and reports the larger. */
    uint64_t (*get_memory_usage)(void *index);
    /* Bytes of the index on disk, or 0 for the size of the scratch folder. */
    uint64_t (*get_disk_usage)(void *index);
    /* A name for the point that the current arguments make. */
    void (*get_label)(void *index, ann_message *label);

    /* For a description that depends on the machine, the definition or the options. `description`
     * arrives as a copy of the one above, to be changed. Both values are maps, and the options are
     * as the user typed them: all are text. Called once in a process, before `create`. The
     * host reads the table again afterwards, so this may also set or clear its optional calls.
     * ANN_UNSUPPORTED says that the plugin cannot run here, and its builds are skipped. */
    ann_status (*describe)(const ann_value *definition, const ann_value *options,
                           ann_description *description, ann_message *error);
} ann_plugin_v1;

/* Returns a table that lives as long as the process. It should do nothing else. */
__attribute__((visibility("default"))) const ann_plugin_v1 *ann_plugin_entry(void);

ANN_PIN_FIELD(ann_host, log, 8);
ANN_PIN_FIELD(ann_host, progress, 16);
ANN_PIN_FIELD(ann_setup, metric, 4);
ANN_PIN_FIELD(ann_setup, element, 8);
ANN_PIN_FIELD(ann_setup, dimension, 12);
ANN_PIN_FIELD(ann_setup, row_count, 16);
ANN_PIN_FIELD(ann_setup, column_count, 24);
ANN_PIN_FIELD(ann_setup, build_mode, 28);
ANN_PIN_FIELD(ann_setup, build_threads, 32);
ANN_PIN_FIELD(ann_setup, batch_threads, 36);
ANN_PIN_FIELD(ann_setup, memory_limit, 40);
ANN_PIN_FIELD(ann_setup, arguments, 48);
ANN_PIN_FIELD(ann_setup, options, 56);
ANN_PIN_FIELD(ann_setup, definition, 64);
ANN_PIN_FIELD(ann_setup, scratch_folder, 72);
ANN_PIN_FIELD(ann_setup, host, 80);
ANN_PIN_FIELD(ann_plugin_v1, abi_version, 4);
ANN_PIN_FIELD(ann_plugin_v1, description, 8);
ANN_PIN_FIELD(ann_plugin_v1, create, 16);
ANN_PIN_FIELD(ann_plugin_v1, destroy, 24);
ANN_PIN_FIELD(ann_plugin_v1, fit, 32);
ANN_PIN_FIELD(ann_plugin_v1, query, 40);
ANN_PIN_FIELD(ann_plugin_v1, set_query_arguments, 48);
ANN_PIN_FIELD(ann_plugin_v1, prepare_query, 56);
ANN_PIN_FIELD(ann_plugin_v1, batch_query, 64);
ANN_PIN_FIELD(ann_plugin_v1, open_client, 72);
ANN_PIN_FIELD(ann_plugin_v1, close_client, 80);
ANN_PIN_FIELD(ann_plugin_v1, get_memory_usage, 88);
ANN_PIN_FIELD(ann_plugin_v1, get_disk_usage, 96);
ANN_PIN_FIELD(ann_plugin_v1, get_label, 104);
ANN_PIN_FIELD(ann_plugin_v1, describe, 112);

#ifdef __cplusplus
}
#endif

#endif
