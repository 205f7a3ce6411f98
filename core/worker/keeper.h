/* The keeper: the worker's parent, which sees to it that nothing outlives the host. */
#ifndef ANNB_WORKER_KEEPER_H
#define ANNB_WORKER_KEEPER_H

/* Forks, and returns the scratch folder in the child. The parent waits for the child to end or the
 * lifeline to close, ends all that is left below it, removes the folder and exits. */
const char *annb_keeper_start(void);

#endif
