/* Watches the worker and the host, and cleans up after either. */
#include "worker/keeper.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "protocol/commands.h"
#include "system/process.h"

/* Long enough for a server that was told by its parent's death to free its shared memory. */
static const double GRACE_SECONDS = 1;

static char scratch_folder[PATH_MAX];

static _Noreturn void give_up(const char *activity) {
    fprintf(stderr, "annb-worker: cannot %s %s: %s\n", activity, scratch_folder, strerror(errno));
    rmdir(scratch_folder);
    _exit(EXIT_FAILURE);
}

/* Reaps the children that have ended. Returns whether any is left. */
static bool reap(pid_t worker, int *worker_status) {
    pid_t child = 0;
    for (int status; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child == worker) {
            *worker_status =
                WIFEXITED(status) ? WEXITSTATUS(status) : ANNB_SIGNAL_STATUS + WTERMSIG(status);
        }
    }
    return child == 0;
}

/* Returns whether it is time to stop. A negative descriptor is not watched. */
static bool await(int signals, int lifeline, int milliseconds) {
    struct pollfd watched[] = {{signals, POLLIN, 0}, {lifeline, POLLIN, 0}};
    poll(watched, 2, milliseconds);
    struct signalfd_siginfo received;
    bool signalled = watched[0].revents && read(signals, &received, sizeof received) > 0;
    return watched[1].revents || (signalled && received.ssi_signo != SIGCHLD);
}

static void kill_one(pid_t process, void *unused) {
    kill(process, SIGKILL);
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *position) {
    remove(path);
    return 0;
}

static _Noreturn void keep(pid_t worker, const sigset_t *watched) {
    close(ANNB_CHANNEL_DESCRIPTOR);
    int signals = signalfd(-1, watched, 0);
    int status = -1;
    while (reap(worker, &status) && status < 0 && !await(signals, ANNB_LIFELINE_DESCRIPTOR, -1)) {
    }
    if (status < 0) {
        kill(worker, SIGKILL);
    }
    for (uint64_t start = annb_clock_now(); reap(worker, &status); await(signals, -1, 20)) {
        if (annb_clock_since(start) > GRACE_SECONDS) {
            annb_process_visit_descendants(getpid(), kill_one, NULL);
        }
    }
    nftw(scratch_folder, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    _exit(status);
}

static void become_worker(pid_t keeper) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper) {
        _exit(EXIT_FAILURE);
    }
    /* A plugin that signals its process group must not reach the keeper. */
    setpgid(0, 0);
    close(ANNB_LIFELINE_DESCRIPTOR);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Dumping an index of gigabytes would stall the sweep and fill the disk. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* If the machine runs out of memory, the kernel should take the worker and spare the host. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

const char *annb_keeper_start(void) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    const char *temporary = getenv("TMPDIR");
    snprintf(scratch_folder, sizeof scratch_folder, "%s/annb-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(scratch_folder)) {
        give_up("make the scratch folder");
    }
    pid_t keeper = getpid();
    pid_t worker = fork();
    if (worker < 0) {
        give_up("fork a worker for");
    }
    if (worker > 0) {
        keep(worker, &watched);
    }
    become_worker(keeper);
    return scratch_folder;
}
