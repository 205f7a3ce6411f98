/* Waits on a pipe from the worker, and uses the second of grace that follows the worker's end. */
#include "common/engine/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { SETTLE_MICROSECONDS = 200000 };

static _Noreturn void serve(int lifeline, const engine_driver *driver,
                            const engine_context *context) {
    /* Out of reach of a signal to the worker's group, and holding none of its descriptors. */
    setpgid(0, 0);
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    char farewell = 0;
    bool orderly = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &farewell, 1)) == 1;

    engine_connection *connection = NULL;
    ann_message error = {""};
    ann_status status = driver->connect(context, &connection, &error);
    status = status != ANN_OK ? status : driver->drop(connection, &error);
    if (status == ANN_OK && !orderly) {
        /* What the worker sent last may have been carried out after the drop. */
        usleep(SETTLE_MICROSECONDS);
        status = driver->drop(connection, &error);
    }
    if (status != ANN_OK) {
        dprintf(STDERR_FILENO, "%s may be left on your server: %s\n", context->table, error.text);
    }
    if (connection) {
        driver->disconnect(connection);
    }
    _exit(status == ANN_OK ? EXIT_SUCCESS : EXIT_FAILURE);
}

ann_status engine_janitor_start(engine_janitor *janitor, const engine_driver *driver,
                                const engine_context *context, ann_message *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return ann_fail(error, ANN_FAILED, "cannot make a pipe: %s", strerror(errno));
    }
    pid_t child = fork();
    if (child == 0) {
        serve(ends[0], driver, context);
    }
    ann_status status =
        child > 0 ? ANN_OK : ann_fail(error, ANN_FAILED, "cannot fork: %s", strerror(errno));
    close(ends[0]);
    *janitor = (engine_janitor){child, ends[1]};
    return status;
}

void engine_janitor_finish(engine_janitor *janitor) {
    if (janitor->process != 0) {
        dprintf(janitor->lifeline, ".");
        close(janitor->lifeline);
        engine_process_finish(janitor->process);
        janitor->process = 0;
    }
}
