/* How to find and run a private Redis. */
#include <signal.h>

#include "redis/redis.h"

static bool accept_program(const char *program, const char *banner, engine_text *version) {
    char server[32];
    if (sscanf(banner, "Redis server v=%31s", server) != 1) {
        return false;
    }
    engine_append(version, "Redis %s", server);
    return engine_release(server) >= REDIS_OLDEST_RELEASE;
}

static void serve(const ann_value *settings, engine_command *command) {
    for (uint32_t i = 0; i < settings->count; i++) {
        const ann_value *setting = &settings->as.items[i];
        engine_command_add(command, "--%s", setting->key);
        engine_command_add(command, "%s", engine_setting_text(setting, "yes", "no").text);
    }
    /* Last, so that no profile overrides them. */
    engine_command_extend(command, (const char *[]){"--port", "0", "--unixsocket", "socket",
                                                    "--unixsocketperm", "700", NULL});
}

const engine_recipe redis_recipe = {
    .program = "redis-server",
    .usual_folders = "/usr/local/bin,/usr/bin",
    .packages = "redis-server",
    .variables = {"REDIS"},
    .stop_signal = SIGKILL, /* One process, whose files are thrown away */
    .accept = accept_program,
    .serve = serve,
};
