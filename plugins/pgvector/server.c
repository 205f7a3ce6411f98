/* How to find and run a private PostgreSQL. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "common/engine/place.h"
#include "pgvector/pgvector.h"

enum { SEGMENT_LINE = 7 }; /* Of postmaster.pid */

static bool read_extension_version(const char *control_file, char version[static 32]) {
    engine_text content = {0};
    engine_append(&content, "\n");
    const char *line = engine_place_read(control_file, &content)
                           ? strstr(content.text, "\ndefault_version")
                           : NULL;
    return line && sscanf(line, " default_version = '%31[^']", version) == 1;
}

static bool accept_program(const char *program, const char *banner, engine_text *version) {
    engine_text resolved = {0};
    char server[32];
    if (!engine_place_resolve(program, &resolved) ||
        sscanf(banner, "%*s (PostgreSQL) %31s", server) != 1) {
        return false;
    }
    char debian[64];
    snprintf(debian, sizeof debian, "../../../../share/postgresql/%ld",
             engine_release(server) / 100);
    const char *const layouts[] = {"../share", "../share/postgresql", debian};
    for (size_t i = 0; i < ANN_COUNT(layouts); i++) {
        engine_text control_file = engine_sibling(resolved.text, layouts[i]);
        engine_append(&control_file, "/extension/vector.control");
        char extension[32];
        if (read_extension_version(control_file.text, extension)) {
            engine_append(version, "pgvector %s, PostgreSQL %s", extension, server);
            return engine_release(extension) >= PGVECTOR_OLDEST_RELEASE;
        }
    }
    return false;
}

static void initialize(const char *program, engine_command *command) {
    engine_text resolved = {0};
    engine_text initdb = engine_sibling(
        engine_place_resolve(program, &resolved) ? resolved.text : program, "initdb");
    engine_command_extend(command, (const char *[]){initdb.text, "--pgdata=data", "--username=annb",
                                                    "--auth=trust", "--no-locale",
                                                    "--encoding=UTF8", "--no-sync", NULL});
}

static void serve(const ann_value *settings, engine_command *command) {
    engine_command_extend(command, (const char *[]){"-D", "data", NULL});
    for (uint32_t i = 0; i < settings->count; i++) {
        const ann_value *setting = &settings->as.items[i];
        engine_command_add(command, "--%s=%s", setting->key,
                           engine_setting_text(setting, "on", "off").text);
    }
    /* Last, so that no profile overrides them. The server works in `data`. Shared memory that is
     * files there, and not in /dev/shm, goes with the folder however the server ends. */
    engine_command_extend(command,
                          (const char *[]){"--listen_addresses=", "--unix_socket_directories=..",
                                           "--unix_socket_permissions=0700",
                                           "--dynamic_shared_memory_type=mmap", NULL});
}

/* A postmaster that is killed would leave its System V segment behind. Once marked, the segment
 * goes with the last process that has it. */
static void mark_segment(const engine_context *context) {
    engine_text path = {0};
    engine_append(&path, "%s/data/postmaster.pid", context->folder);
    FILE *file = fopen(path.text, "re");
    if (!file) {
        return;
    }
    char line[PATH_MAX + 2];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        char *id = line;
        if (number == SEGMENT_LINE && strtoul(line, &id, 10) != 0) {
            shmctl((int)strtol(id, NULL, 10), IPC_RMID, NULL);
        }
    }
    fclose(file);
}

static ann_status furnish(engine_connection *connection, ann_message *error) {
    /* In a container of its own, the segment goes with that, and its id means another's here. */
    if (!engine_process_runner()) {
        mark_segment(connection->context);
    }
    return pgvector_run(connection, NULL, error, "CREATE EXTENSION vector");
}

const engine_recipe pgvector_recipe = {
    .program = "postgres",
    .usual_folders = "/usr/local/pgsql/bin,/usr/pgsql-*/bin,/usr/lib/postgresql/*/bin",
    .packages = "postgresql-17-pgvector",
    .variables = {"PG"},
    .refuses_root = true,
    .stop_signal = SIGQUIT, /* At once, and with every backend */
    .accept = accept_program,
    .initialize = initialize,
    .serve = serve,
    .furnish = furnish,
};
