/* Tries each place where a server may be, and asks what is there for its version. */
#include "common/engine/locate.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>

#include "common/engine/place.h"
#include "common/extras.h"

static bool try_folder(const engine_recipe *recipe, const char *folder, size_t length,
                       engine_program *found) {
    engine_text given = {0};
    engine_append(&given, "%.*s", (int)length, folder);
    *found = (engine_program){0};
    if (!engine_place_resolve(given.text, &found->path)) {
        return false;
    }
    /* A link to the program stays one: redis-server is a link, and acts on its name. */
    engine_append(&found->path, "/%s", recipe->program);
    const char *program = found->path.text;
    engine_text banner = {0};
    return engine_place_can_execute(program) &&
           engine_place_ask((const char *[]){program, "--version", NULL}, &banner) &&
           recipe->accept(program, banner.text, &found->version);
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

static bool try_path(const engine_recipe *recipe, const char *path, engine_program *found) {
    for (const char *entry = path; entry && *entry; entry += *entry == ':') {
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
    engine_text patterns = {0};
    engine_append(&patterns, "{%s}", recipe->usual_folders);
    glob(patterns.text, GLOB_BRACE, NULL, &folders);
    bool accepted = false;
    /* Backwards, so that the newest of several versions comes first. */
    for (size_t i = folders.gl_pathc; i > 0 && !accepted; i--) {
        const char *folder = folders.gl_pathv[i - 1];
        accepted = try_folder(recipe, folder, strlen(folder), found);
    }
    globfree(&folders);
    return accepted;
}

/* The image's own shell knows its PATH, and can expand the patterns. */
static bool try_image(const engine_recipe *recipe, engine_program *found) {
    static const char script[] =
        "IFS=,; for each in $0; do usual=$each:$usual; done; echo \"$PATH:$usual\"";
    engine_text path = {0};
    return engine_place_ask((const char *[]){"/bin/sh", "-c", script, recipe->usual_folders, NULL},
                            &path) &&
           try_path(recipe, path.text, found);
}

ann_status engine_locate(const engine_driver *driver, engine_program *found, ann_message *error) {
    const engine_recipe *recipe = driver->recipe;
    if (engine_process_runner()) {
        return try_image(recipe, found)
                   ? ANN_OK
                   : ann_fail(error, ANN_UNSUPPORTED,
                              "the server's image has no %s with vector search", recipe->program);
    }
    if (try_installed(driver, found) || try_path(recipe, getenv("PATH"), found) ||
        try_usual_folders(recipe, found)) {
        return ANN_OK;
    }
    return ann_fail(error, ANN_UNSUPPORTED,
                    "no %s with vector search is installed; " EXTRAS_ADVICE(
                        "engines") ", or on Debian 13 `apt install %s`",
                    recipe->program, recipe->packages);
}
