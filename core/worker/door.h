/* Takes the host's channel into a container, whose processes inherit no descriptor from us. */
#ifndef ANNB_WORKER_DOOR_H
#define ANNB_WORKER_DOOR_H

/* The two sides, as protocol/roles.h describes them. `words` follow the role's own. */
_Noreturn void annb_door_attend(char **words);
/* Returns with the channel and a lifeline in their places, and with TMPDIR set. */
void annb_door_enter(const char *folder);

#endif
