/* Asks the kernel about files here, and the image's own tools about files there. */
#include "common/engine/place.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/engine/process.h"

bool engine_place_ask(const char *const *words, engine_text *answer) {
    engine_launch launch = {.folder = -1, .log = engine_log_open(), .stop_signal = SIGKILL};
    if (launch.log < 0) {
        return false;
    }
    engine_command command = {0};
    engine_command_extend(&command, words);
    bool answered = engine_process_finish(engine_process_start(&launch, &command));
    engine_log_tail(launch.log, sizeof answer->text, answer);
    close(launch.log);
    return answered;
}

bool engine_place_resolve(const char *path, engine_text *resolved) {
    if (engine_process_runner()) {
        return engine_place_ask((const char *[]){"readlink", "-e", path, NULL}, resolved);
    }
    char real[PATH_MAX];
    if (!realpath(path, real)) {
        return false;
    }
    engine_append(resolved, "%s", real);
    return true;
}

bool engine_place_can_execute(const char *path) {
    return engine_process_runner()
               ? engine_place_ask((const char *[]){"test", "-x", path, NULL}, &(engine_text){0})
               : access(path, X_OK) == 0;
}

bool engine_place_read(const char *path, engine_text *content) {
    if (engine_process_runner()) {
        return engine_place_ask((const char *[]){"cat", path, NULL}, content);
    }
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    engine_log_tail(file, sizeof content->text, content);
    close(file);
    return true;
}
