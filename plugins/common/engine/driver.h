/* What a database plugin supplies: all that is particular to its engine, as one table. */
#ifndef COMMON_ENGINE_DRIVER_H
#define COMMON_ENGINE_DRIVER_H

#include <ann/sdk.h>
#include <stdbool.h>

#include "common/engine/process.h"
#include "common/engine/text.h"

enum {
    ENGINE_BATCH_ROWS = 500, /* In one transaction or pipeline */
    /* So many fit in a page of PostgreSQL beside its widest vector. */
    ENGINE_MOST_COLUMNS = 15,
    ENGINE_CONNECT_SECONDS = 10,
};

/* Each driver defines its own. */
typedef struct engine_connection engine_connection;

/* Outlives every connection. While a plugin only describes itself, the setups are NULL. */
typedef struct {
    const ann_setup *setup;
    const ann_server_setup *server;
    const char *address; /* Of the user's own server, or NULL. It may hold a password */
    char folder[32];     /* A short path to the working folder of a private server */
    char table[32];      /* Unique, and safe in any statement */
} engine_context;

/* All that a prepared search depends on, but for the query arguments. */
typedef struct {
    uint32_t k;
    int32_t column; /* Of the filter, or ENGINE_NO_FILTER */
} engine_shape;
#define ENGINE_NO_FILTER (-1)

/* How to find and run a private server. Its commands run in an empty folder, and name what is in
 * it by relative paths, so that no limit on a socket's path and no quoting rule can bite. */
typedef struct {
    const char *program;
    const char *usual_folders; /* Glob patterns with commas between them, tried after PATH */
    const char *packages;      /* Debian 13's */
    const char *variables[3];  /* Prefixes of what must not reach the server or our connections */
    bool refuses_root;
    int stop_signal;
    /* Whether this copy of the program will do, and its version. `banner` answers --version. */
    bool (*accept)(const char *program, const char *banner, engine_text *version);
    /* Optional. A command that makes the server's files. */
    void (*initialize)(const char *program, engine_command *command);
    /* The server's arguments, which follow `program` in the command. */
    void (*serve)(const ann_value *settings, engine_command *command);
    /* Optional. What a server needs once it answers. */
    ann_status (*furnish)(engine_connection *connection, ann_message *error);
} engine_recipe;

typedef struct {
    const ann_description *description;
    /* Optional. Changes the description for a definition. */
    void (*choose)(const ann_value *definition, ann_description *description);
    const engine_recipe *recipe;
    uint32_t most_dimensions, most_bits;

    /* Succeeds when a real query has. `disconnect` follows if a connection was set, in any case. */
    ann_status (*connect)(const engine_context *context, engine_connection **connection,
                          ann_message *error);
    void (*disconnect)(engine_connection *connection);
    /* The versions and, for the user's own server, where it is. ANN_UNSUPPORTED if it won't do. */
    ann_status (*identify)(engine_connection *connection, engine_text *identity,
                           ann_message *error);
    /* Settings that are recorded whether or not the profile names them. Ends with NULL. */
    const char *const *settings;
    ann_status (*read_setting)(engine_connection *connection, const char *name, engine_text *value,
                               ann_message *error);
    /* Optional. Off the clock, before a build: refuses the server, or reports asymmetries. */
    ann_status (*admit)(engine_connection *connection, ann_message *error);

    /* Optional, the three. The index comes before the rows or, in a bulk build, after them. */
    ann_status (*create_table)(engine_connection *connection, ann_message *error);
    ann_status (*create_index)(engine_connection *connection, ann_message *error);
    ann_status (*finish_build)(engine_connection *connection, ann_message *error);
    /* Optional. All the rows of a bulk build, which else go in batches. */
    ann_status (*load)(engine_connection *connection, const ann_rows *rows, ann_message *error);
    /* One transaction or pipeline, of ENGINE_BATCH_ROWS at most. */
    ann_status (*insert)(engine_connection *connection, const ann_rows *rows, ann_message *error);
    ann_status (*remove)(engine_connection *connection, const ann_id *ids, uint64_t count,
                         ann_message *error);
    /* Optional. */
    ann_status (*repair)(engine_connection *connection, ann_message *error);
    /* Bytes of the index alone, or of the table with its indexes on disk; 0 if unknown. */
    uint64_t (*measure)(engine_connection *connection, bool whole_table);
    /* Removes the table, even while a connection whose client has died is at work on it. */
    ann_status (*drop)(engine_connection *connection, ann_message *error);

    /* Keeps what `prepare` needs of the query arguments. */
    void (*configure)(const ann_value *arguments);
    /* Precedes a connection's first search, and any search of another shape. */
    ann_status (*prepare)(engine_connection *connection, engine_shape shape, ann_message *error);
    ann_status (*search)(engine_connection *connection, const void *vector, int64_t below,
                         ann_id *ids, ann_message *error);
    ann_status (*explain)(engine_connection *connection, const void *vector, int64_t below,
                          uint32_t *index_used, ann_message *plan);
} engine_driver;

/* The table for ann_plugin_entry to return. */
const ann_plugin_v1 *engine_plugin(const engine_driver *driver);

/* A write that touched other rows than it was given would make every later figure wrong. */
ann_status engine_check_written(uint64_t written, uint64_t given, ann_message *error);

/* Every engine declares this parameter. */
#define ENGINE_SERVER_OPTION                                                                       \
    {                                                                                              \
        .size = sizeof(ann_parameter), .type = ANN_TEXT, .name = "server",                         \
        .flags = ANN_FOR_OPTION | ANN_SECRET, .default_value = "''",                               \
        .help = "The address of a server of your own; without it, a private one is started",       \
    }

/* With these two, every engine's graph has the same defaults and sweep. */
#define ENGINE_M_PARAMETER(least, most)                                                            \
    {                                                                                              \
        .size = sizeof(ann_parameter), .type = ANN_INTEGER, .name = "M", .flags = ANN_FOR_BUILD,   \
        .minimum = (least), .maximum = (most), .default_value = "16",                              \
        .help = "Links of a node in the upper layers; the bottom layer has twice as many",         \
    }

#define ENGINE_EF_PARAMETER(most)                                                                  \
    {                                                                                              \
        .size = sizeof(ann_parameter), .type = ANN_INTEGER, .name = "ef",                          \
        .flags = ANN_FOR_QUERY | ANN_EFFORT | ANN_AT_LEAST_K, .minimum = 1, .maximum = (most),     \
        .default_value = "40", .sweep = "[10, 20, 40, 80, 160, 320]",                              \
        .help = "Candidates that a search keeps; an ef below k means k",                           \
    }

#endif
