/* Forks, executes and watches a server's processes. */
#include "common/engine/process.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/engine/privilege.h"

void engine_command_add(engine_command *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *word = NULL;
    bool formatted = vasprintf(&word, format, arguments) >= 0;
    va_end(arguments);
    command->incomplete |= !formatted || argz_add(&command->words, &command->length, word) != 0;
    if (formatted) {
        free(word);
    }
}

void engine_command_extend(engine_command *command, const char *const *words) {
    for (; *words; words++) {
        engine_command_add(command, "%s", *words);
    }
}

const char *engine_process_runner(void) {
    return getenv("ANNB_SERVER_RUNNER");
}

/* The runner stays what it is, so the command itself has to give up root. */
static void send_through_runner(const engine_launch *launch, engine_command *command) {
    engine_command sent = {.incomplete = command->incomplete};
    engine_command_extend(&sent, (const char *[]){engine_process_runner(), "--run", NULL});
    if (launch->drop_root && geteuid() == 0) {
        engine_command_extend(&sent, engine_drop_root_words);
    }
    sent.incomplete |= argz_append(&sent.words, &sent.length, command->words, command->length) != 0;
    free(command->words);
    *command = sent;
}

static _Noreturn void give_up(const char *activity, const char *program) {
    dprintf(STDERR_FILENO, "cannot %s %s: %s\n", activity, program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static _Noreturn void become(const engine_launch *launch, char *const *words, pid_t parent) {
    dup2(launch->log, STDOUT_FILENO);
    dup2(launch->log, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    if (launch->folder >= 0 && fchdir(launch->folder) != 0) {
        give_up("enter the folder of", words[0]);
    }
    closefrom(STDERR_FILENO + 1);
    umask(S_IRWXG | S_IRWXO);
    signal(SIGPIPE, SIG_DFL);
    /* A shell ignores SIGQUIT in background jobs, and that is inherited. */
    signal(launch->stop_signal, SIG_DFL);
    if (launch->drop_root && geteuid() == 0 &&
        !(engine_process_runner() ? engine_give_folder() : engine_drop_root())) {
        give_up("give up root for", words[0]);
    }
    /* Only now, since a change of user clears it. */
    prctl(PR_SET_PDEATHSIG, launch->stop_signal);
    if (getppid() == parent) {
        execv(words[0], words);
    }
    give_up("execute", words[0]);
}

pid_t engine_process_start(const engine_launch *launch, engine_command *command) {
    if (engine_process_runner()) {
        send_through_runner(launch, command);
    }
    char **words = (char **)calloc(argz_count(command->words, command->length) + 1, sizeof *words);
    pid_t parent = getpid();
    pid_t child = -1;
    errno = ENOMEM;
    if (words && !command->incomplete) {
        argz_extract(command->words, command->length, words);
        child = fork();
    }
    if (child == 0) {
        become(launch, words, parent);
    }
    free((void *)words);
    free(command->words);
    *command = (engine_command){0};
    return child;
}

bool engine_process_finish(pid_t process) {
    int status = 0;
    return process > 0 && TEMP_FAILURE_RETRY(waitpid(process, &status, 0)) == process &&
           status == 0;
}

bool engine_process_has_ended(pid_t process, engine_text *how) {
    siginfo_t end = {0};
    if (waitid(P_PID, process, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) {
        return false;
    }
    engine_append(how, "%s %d",
                  end.si_code == CLD_EXITED ? "ended with status" : "was killed by signal",
                  end.si_status);
    return true;
}

int engine_log_open(void) {
    int log = memfd_create("server-log", MFD_CLOEXEC);
    if (log >= 0) {
        fcntl(log, F_SETFL, O_APPEND);
    }
    return log;
}

void engine_log_tail(int log, size_t most_bytes, engine_text *tail) {
    struct stat file = {0};
    fstat(log, &file);
    char bytes[sizeof tail->text];
    most_bytes = most_bytes < sizeof bytes ? most_bytes : sizeof bytes - 1;
    off_t start = file.st_size > (off_t)most_bytes ? file.st_size - (off_t)most_bytes : 0;
    ssize_t length = pread(log, bytes, most_bytes, start);
    while (length > 0 && bytes[length - 1] == '\n') {
        length--;
    }
    bytes[length > 0 ? length : 0] = '\0';
    const char *cut = start > 0 ? strchr(bytes, '\n') : NULL;
    engine_append(tail, "%s", cut ? cut + 1 : bytes);
}
