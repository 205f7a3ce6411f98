/* Tries each place where a server may be, and asks what is there for its version. */
#include "common/engine/locate.h"

#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/extras.h"

static bool read_banner(const char *program, engine_text *banner) {
    engine_launch launch = {.folder = -1, .log = engine_log_open(), .stop_signal = SIGKILL};
    if (launch.log < 0) {
        return false;
    }
    engine_command command = {0};
    engine_command_extend(&command, (const char *[]){program, "--version", NULL});
    bool answered = engine_process_finish(engine_process_start(&launch, &command));
    engine_log_tail(launch.log, sizeof banner->text, banner);
    close(launch.log);
    return answered;
}

static bool try_folder(const engine_recipe *recipe, const char *folder, size_t length,
                       engine_program *found) {
    char resolved[PATH_MAX];
    engine_text given = {0};
    engine_append(&given, "%.*s", (int)length, folder);
    if (!realpath(given.text, resolved)) {
        return false;
    }
    /* A link to the program stays one: redis-server is a link, and acts on its name. */
    *found = (engine_program){0};
    engine_append(&found->path, "%s/%s", resolved, recipe->program);
    engine_text banner = {0};
    return access(found->path.text, X_OK) == 0 && read_banner(found->path.text, &banner) &&
           recipe->accept(found->path.text, banner.text, &found->version);
}

static bool try_installed(const engine_driver *driver, engine_program *found) {
    char installed[PATH_MAX];
    const char *named = getenv("ANNB_ENGINES");
    bool is_named = named && *named;
    if (!is_named && !extras_find("engines", installed)) {
        return false;
    }
    engine_text folder = {0};
    engine_append(&folder, "%s/%s/bin", is_named ? named : installed, driver->description->name);
    return try_folder(driver->recipe, folder.text, folder.length, found);
}

static bool try_path(const engine_recipe *recipe, engine_program *found) {
    for (const char *entry = getenv("PATH"); entry && *entry; entry += *entry == ':') {
        size_t length = strcspn(entry, ":");
        /* A relative entry would run whatever lies in the current directory. */
        if (*entry == '/' && try_folder(recipe, entry, length, found)) {
            return true;
        }
        entry += length;
    }
    return false;
}

static bool try_usual_folders(const engine_recipe *recipe, engine_program *found) {
    glob_t folders = {0};
    glob(recipe->usual_folders, GLOB_BRACE, NULL, &folders);
    bool accepted = false;
    /* Backwards, so that the newest of several versions comes first. */
    for (size_t i = folders.gl_pathc; i > 0 && !accepted; i--) {
        const char *folder = folders.gl_pathv[i - 1];
        accepted = try_folder(recipe, folder, strlen(folder), found);
    }
    globfree(&folders);
    return accepted;
}

ann_status engine_locate(const engine_driver *driver, engine_program *found, ann_message *error) {
    const engine_recipe *recipe = driver->recipe;
    if (try_installed(driver, found) || try_path(recipe, found) ||
        try_usual_folders(recipe, found)) {
        return ANN_OK;
    }
    return ann_fail(error, ANN_UNSUPPORTED,
                    "no %s with vector search is installed; " EXTRAS_ADVICE(
                        "engines") ", or on Debian 13 `apt install %s`",
                    recipe->program, recipe->packages);
}
