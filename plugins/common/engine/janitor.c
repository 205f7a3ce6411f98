/* Waits on a pipe from the worker, and uses the second of grace that follows the worker's end. */
#include "common/engine/janitor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/engine/connection.h"

enum { SETTLE_MICROSECONDS = 200000 };
/* Less than the janitor is given, after the worker's death and after an orderly stop. */
static const struct itimerval HURRIED = {.it_value.tv_usec = 850000};
static const struct itimerval UNHURRIED = {.it_value.tv_sec = 30};

static engine_text warning;

static void word_warning(const engine_context *context, const char *cause) {
    warning = (engine_text){0};
    engine_append(&warning, ANN_WARNING_MARK "%s may be left on your server: %.*s\n",
                  context->table, (int)strcspn(cause, "\n"), cause);
}

static void warn(int unused) {
    (void)!write(STDERR_FILENO, warning.text, warning.length);
}

/* It tries the connection that stands ready, if there is one, and then a new one. */
static ann_status drop(const engine_driver *driver, const engine_context *context,
                       engine_connection **connection, ann_message *error) {
    if (*connection && driver->drop(*connection, error) == ANN_OK) {
        return ANN_OK;
    }
    ann_status status = engine_reconnect(driver, context, connection, error);
    return status != ANN_OK ? status : driver->drop(*connection, error);
}

static ann_status clean_up(const engine_driver *driver, const engine_context *context,
                           ann_message *error) {
    /* A distant server can take longer to admit a client than the worker's death leaves us. */
    engine_connection *connection = NULL;
    engine_reconnect(driver, context, &connection, error);
    char farewell = 0;
    bool orderly = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &farewell, 1)) == 1;

    /* A janitor that runs out of time is killed, so it speaks up just before. */
    word_warning(context, "it is slow to answer");
    signal(SIGALRM, warn);
    setitimer(ITIMER_REAL, orderly ? &UNHURRIED : &HURRIED, NULL);
    if (orderly) {
        /* The network may have forgotten a connection that idled for hours. */
        engine_reconnect(driver, context, &connection, error);
    }
    ann_status status = drop(driver, context, &connection, error);
    signal(SIGALRM, SIG_IGN);
    if (status == ANN_OK && !orderly) {
        /* What the worker sent last may have been carried out after the drop. */
        usleep(SETTLE_MICROSECONDS);
        status = drop(driver, context, &connection, error);
    }
    engine_disconnect(driver, &connection);
    return status;
}

static _Noreturn void serve(int lifeline, const engine_driver *driver,
                            const engine_context *context) {
    /* Out of reach of a signal to the worker's group, and holding none of its descriptors. */
    setpgid(0, 0);
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    ann_message error = {""};
    if (clean_up(driver, context, &error) == ANN_OK) {
        _exit(EXIT_SUCCESS);
    }
    word_warning(context, error.text);
    warn(0);
    _exit(EXIT_FAILURE);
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
