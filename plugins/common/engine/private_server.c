/* Makes the server's files, starts it, waits until it answers, and stops it. */
#include "common/engine/private_server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/engine/connection.h"

enum { POLL_MICROSECONDS = 10000, MOST_START_POLLS = 12000, LAST_WORDS_POLLS = 10 };
enum { TAIL_BYTES = 2400 };

/* A variable such as PGHOSTADDR would send our connections to another server. */
static void forget_variables(const char *prefix) {
    for (size_t i = 0; environ[i];) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        const char *entry = environ[i];
        if (strncmp(name, prefix, strlen(prefix)) == 0) {
            unsetenv(name);
        }
        i += environ[i] == entry;
    }
}

static ann_status make_folder(engine_private_server *server, engine_context *context,
                              ann_message *error) {
    engine_text path = {0};
    engine_append(&path, "%s/server", context->setup->scratch_folder);
    if (mkdir(path.text, S_IRWXU) != 0 ||
        (server->launch.folder = open(path.text, O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (server->launch.log = engine_log_open()) < 0) {
        return ann_fail(error, ANN_FAILED, "cannot make %.2000s: %s", path.text, strerror(errno));
    }
    /* A socket's path may have 107 bytes, and TMPDIR alone can be longer. */
    snprintf(context->folder, sizeof context->folder, "/proc/self/fd/%d", server->launch.folder);
    return ANN_OK;
}

static ann_status initialize(const engine_private_server *server, const engine_recipe *recipe,
                             const char *program, ann_message *error) {
    engine_command command = {0};
    recipe->initialize(program, &command);
    if (!engine_process_finish(engine_process_start(&server->launch, &command)) ||
        ftruncate(server->launch.log, 0) != 0) {
        return ann_fail(error, ANN_FAILED, "cannot make the files of a new %s", recipe->program);
    }
    return ANN_OK;
}

static ann_status await_answer(const engine_private_server *server, const engine_driver *driver,
                               const engine_context *context, engine_connection **connection,
                               ann_message *error) {
    ann_message cause = {""};
    for (int polls = 0; polls < MOST_START_POLLS; polls++) {
        if (engine_reconnect(driver, context, connection, &cause) == ANN_OK) {
            return ANN_OK;
        }
        if (engine_process_has_ended(server->process, &(engine_text){0})) {
            break;
        }
        usleep(POLL_MICROSECONDS);
    }
    return ann_fail(error, ANN_FAILED, "%s never answered: %.1000s", driver->recipe->program,
                    cause.text);
}

ann_status engine_private_start(engine_private_server *server, const engine_driver *driver,
                                const char *program, engine_context *context,
                                engine_connection **connection, ann_message *error) {
    const engine_recipe *recipe = driver->recipe;
    for (size_t i = 0; i < ANN_COUNT(recipe->variables) && recipe->variables[i]; i++) {
        forget_variables(recipe->variables[i]);
    }
    server->launch.stop_signal = recipe->stop_signal;
    server->launch.drop_root = recipe->refuses_root;
    if (make_folder(server, context, error) != ANN_OK ||
        (recipe->initialize && initialize(server, recipe, program, error) != ANN_OK)) {
        return ANN_FAILED;
    }
    engine_command command = {0};
    engine_command_add(&command, "%s", program);
    recipe->serve(context->server->settings, &command);
    server->process = engine_process_start(&server->launch, &command);
    if (server->process < 0) {
        return ann_fail(error, ANN_FAILED, "cannot start %s: %s", program, strerror(errno));
    }
    ann_status status = await_answer(server, driver, context, connection, error);
    return status == ANN_OK && recipe->furnish ? recipe->furnish(*connection, error) : status;
}

void engine_private_stop(engine_private_server *server) {
    if (server->process > 0) {
        kill(server->process, server->launch.stop_signal);
        engine_process_finish(server->process);
    }
    if (server->launch.folder >= 0) {
        close(server->launch.folder);
    }
    if (server->launch.log >= 0) {
        close(server->launch.log);
    }
    *server = (engine_private_server)ENGINE_NO_PRIVATE_SERVER;
}

void engine_private_add_evidence(const engine_private_server *server, ann_message *error) {
    if (server->launch.log < 0) {
        return;
    }
    /* A client learns of trouble before the server has logged it, or has quite ended. */
    engine_text end = {0};
    for (int polls = 0; server->process > 0 && polls < LAST_WORDS_POLLS &&
                        !engine_process_has_ended(server->process, &end);
         polls++) {
        usleep(POLL_MICROSECONDS);
    }
    engine_text report = {0};
    engine_append(&report, "%.1400s\n", error->text);
    if (end.length > 0) {
        engine_append(&report, "The server %s. ", end.text);
    }
    engine_append(&report, "The server's log ends:\n");
    engine_log_tail(server->launch.log, TAIL_BYTES, &report);
    ann_fail(error, ANN_FAILED, "%.4000s", report.text);
}
