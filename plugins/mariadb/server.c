/* How to find and run a private MariaDB. */
#include <signal.h>
#include <unistd.h>

#include "common/engine/place.h"
#include "mariadb/mariadb.h"

static bool accept_program(const char *program, const char *banner, engine_text *version) {
    const char *mark = strstr(banner, " Ver ");
    char server[128];
    if (!mark || sscanf(mark, " Ver %127s", server) != 1) {
        return false;
    }
    engine_append(version, "MariaDB %s", server);
    return engine_release(server) >= MARIA_OLDEST_RELEASE;
}

static void initialize(const char *program, engine_command *command) {
    engine_text script = engine_sibling(program, "../scripts/mariadb-install-db");
    if (!engine_place_can_execute(script.text)) {
        script = engine_sibling(program, "../bin/mariadb-install-db");
    }
    /* The script splits its base folder's path at spaces, so it gets a link with a plain name. */
    engine_text base = engine_sibling(program, "..");
    engine_command_extend(
        command, (const char *[]){"/bin/sh", "-c", "ln -s \"$0\" base && exec \"$@\"", base.text,
                                  script.text, "--no-defaults", "--basedir=./base", NULL});
    /* --force does without looking up the machine's name. */
    engine_command_extend(command, (const char *[]){"--datadir=./data", "--tmpdir=.", "--force",
                                                    "--auth-root-authentication-method=normal",
                                                    "--innodb-log-file-size=4M", "--debug-no-sync",
                                                    "--innodb-flush-log-at-trx-commit=0", NULL});
}

static void serve(const ann_value *settings, engine_command *command) {
    engine_command_add(command, "--no-defaults");
    for (uint32_t i = 0; i < settings->count; i++) {
        const ann_value *setting = &settings->as.items[i];
        engine_command_add(command, "--%s=%s", setting->key,
                           engine_setting_text(setting, "ON", "OFF").text);
    }
    /* Last, so that no profile overrides them. The server works in `data`. */
    engine_command_extend(command, (const char *[]){"--datadir=./data", "--tmpdir=.",
                                                    "--socket=../socket", "--skip-networking",
                                                    geteuid() == 0 ? "--user=root" : NULL, NULL});
}

const engine_recipe maria_recipe = {
    .program = "mariadbd",
    .usual_folders = "/usr/local/mysql/bin,/usr/local/mariadb/bin,/usr/local/sbin,/usr/sbin",
    .packages = "mariadb-server",
    .variables = {"MYSQL", "MARIADB"},
    .stop_signal = SIGKILL, /* One process, whose files are thrown away */
    .accept = accept_program,
    .initialize = initialize,
    .serve = serve,
};
