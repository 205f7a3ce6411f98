/* Runs the chosen interpreter once to ask where its libpython lies, and then starts that. */
#include "cpython.h"

#include "environment.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/extras.h"
#include "scripts.h"

enum { PATH_BYTES = 2 * PATH_MAX };

static void find_interpreter(const char *choice, char path[PATH_BYTES]) {
    struct stat file;
    bool is_prefix = stat(choice, &file) == 0 && S_ISDIR(file.st_mode);
    snprintf(path, PATH_BYTES, "%s%s", choice, is_prefix ? "/bin/python3" : "");
}

static void find_default(char path[PATH_BYTES]) {
    char peers[PATH_MAX];
    if (extras_find("peers", peers)) {
        find_interpreter(peers, path);
        if (access(path, X_OK) == 0) {
            return;
        }
    }
    snprintf(path, PATH_BYTES, "python3");
}

/* Returns 0 or an error number. */
static int spawn_probe(char *interpreter, int output, pid_t *process) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    char *arguments[] = {interpreter, "-I", "-c", (char *)script_annb_probe, NULL};
    int problem = posix_spawnp(process, interpreter, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* Leaves what the probe printed in `answer`, and returns 0 or an error number. */
static int run_probe(char *interpreter, char answer[PATH_BYTES]) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return errno;
    }
    pid_t process = 0;
    int problem = spawn_probe(interpreter, ends[1], &process);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], answer + length, PATH_BYTES - 1 - length)) > 0;) {
        length += (size_t)got;
    }
    answer[length] = '\0';
    close(ends[0]);
    if (!problem) {
        waitpid(process, NULL, 0);
    }
    return problem;
}

/* The rest of the line that `mark` begins, or NULL. Start-up files may print other lines. */
static char *cut_line(char *answer, const char *mark) {
    char *line = strstr(answer, mark);
    if (!line) {
        return NULL;
    }
    line += strlen(mark);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

ann_status environment_start(const char *choice, ann_message *error) {
    bool is_chosen = choice && *choice;
    char interpreter[PATH_BYTES];
    if (is_chosen) {
        find_interpreter(choice, interpreter);
    } else {
        find_default(interpreter);
    }
    char answer[PATH_BYTES] = "";
    int problem = run_probe(interpreter, answer);
    /* The last line first, since each cut ends the text. */
    const char *executable = cut_line(answer, "annb-executable ");
    const char *library = cut_line(answer, "annb-library ");
    if (library && executable) {
        return cpython_start(library, executable, error);
    }
    const char *cause = problem ? strerror(problem) : cut_line(answer, "annb-problem ");
    return ann_fail(error, is_chosen ? ANN_FAILED : ANN_UNSUPPORTED,
                    "cannot embed %s: %s; --option python=PATH names an environment", interpreter,
                    cause ? cause : "it does not answer as Python 3 would");
}
