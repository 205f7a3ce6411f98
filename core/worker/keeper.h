/* The worker's parent, which sees to it that nothing outlives the host. */
#ifndef ANNB_WORKER_KEEPER_H
#define ANNB_WORKER_KEEPER_H

/* Forks. The parent becomes the keeper and never returns; the child gets the path of an empty
 * scratch folder under TMPDIR. */
const char *annb_keeper_start(void);

typedef struct {
    const char *folder;    /* To make, and at the end to remove */
    double grace_seconds;  /* From the child's end until all that it left is killed */
    char *const *farewell; /* A command to run after that, or NULL */
} annb_keeping;

/* The same, for a child that is no worker. */
void annb_keeper_start_with(const annb_keeping *keeping);

/* The exit status that stands for one of waitpid. */
int annb_keeper_status(int wait_status);
/* Says what failed, with the cause in errno, and exits. */
_Noreturn void annb_keeper_give_up(const char *activity, const char *object);

#endif
