/* Takes commands on a socket, and gives each a thread that waits for its end. */
#include "worker/agent.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker/keeper.h"
#include "worker/socket.h"

#define SOCKET "agent"
#define FOLDER_VARIABLE "ANNB_SERVER_FOLDER"
#define RUNNER_VARIABLE "ANNB_SERVER_RUNNER"

static _Noreturn void become(const annb_message *request, const char **words) {
    dup2(request->descriptors[0], STDOUT_FILENO);
    dup2(request->descriptors[1], STDERR_FILENO);
    umask(S_IRWXG | S_IRWXO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The client's folder is here only if it lies in the shared one. */
    if (chdir(ann_text(&request->body, "folder")) == 0 || chdir("/") == 0) {
        execvp(words[0], (char *const *)words);
    }
    annb_keeper_give_up("execute", words[0]);
}

static int run_request(const annb_message *request) {
    const ann_value *given = ann_find(&request->body, "words");
    const char **words = (const char **)calloc(given->count + 1, sizeof *words);
    for (uint32_t i = 0; words && i < given->count; i++) {
        words[i] = given->as.items[i].as.text;
    }
    pid_t child = words && words[0] ? fork() : -1;
    if (child == 0) {
        become(request, words);
    }
    free((void *)words);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child ? annb_keeper_status(status)
                                                            : EXIT_FAILURE;
}

static int listener = -1;

static bool start_attendant(void);

static void *attend(void *unused) {
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    annb_auto_message request = {0};
    if (connection >= 0 && start_attendant() && annb_message_receive(connection, &request)) {
        annb_auto_message reply = {.body = annb_value_map()};
        annb_put_integer(&reply.body, "exit_status", run_request(&request));
        annb_message_send(connection, &reply);
    }
    close(connection);
    return NULL;
}

static bool start_attendant(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, attend, NULL) == 0 && pthread_detach(thread) == 0;
}

ann_status annb_agent_admit(annb_worker *worker, annb_message *command, ann_value *reply,
                            ann_message *error) {
    listener = annb_socket_listen(ann_text(&command->body, "folder"), SOCKET);
    return listener >= 0 && start_attendant() ? ANN_OK
                                              : annb_worker_fail("listen for its client", error);
}

void annb_agent_announce(const char *folder) {
    char program[PATH_MAX];
    if (folder && realpath("/proc/self/exe", program)) {
        setenv(FOLDER_VARIABLE, folder, 1);
        setenv(RUNNER_VARIABLE, program, 1);
    } else {
        unsetenv(RUNNER_VARIABLE);
    }
}

int annb_agent_run(char **words) {
    annb_auto_message request = {annb_value_map(), {STDOUT_FILENO, STDERR_FILENO}, 2, false};
    char working[PATH_MAX];
    annb_put_text(&request.body, "folder", getcwd(working, sizeof working) ? working : "/");
    ann_value *list = annb_value_put(&request.body, "words", annb_value_list());
    for (; *words; words++) {
        annb_value_append(list, annb_value_text(*words));
    }
    const char *folder = getenv(FOLDER_VARIABLE);
    int connection = annb_socket_connect(folder ? folder : "", SOCKET);
    annb_auto_message reply = {0};
    if (connection < 0 || !annb_message_send(connection, &request) ||
        !annb_message_receive(connection, &reply)) {
        annb_keeper_give_up("reach", "the server's container");
    }
    return (int)ann_integer(&reply.body, "exit_status");
}
