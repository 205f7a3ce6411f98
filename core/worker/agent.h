/* Lets a plugin in one container run its server's programs in another. */
#ifndef ANNB_WORKER_AGENT_H
#define ANNB_WORKER_AGENT_H

#include "worker/worker.h"

/* In the server's container. */
annb_worker_command annb_agent_admit;

/* Tells the plugin, through the environment, how to reach that folder's agent. NULL: none. */
void annb_agent_announce(const char *folder);
/* Has the agent run a command in this folder and with this output. Gives its exit status. */
int annb_agent_run(char **words);

#endif
