/* Runs other programs, such as a container runtime or Slurm's, without a shell. */
#ifndef ANNB_SYSTEM_PROGRAM_H
#define ANNB_SYSTEM_PROGRAM_H

#include "base/error.h"

/* Finds the first word on PATH, waits for the end, and gives what was printed. On failure the error
 * has the program's own message. A NULL environment is ours. */
char *annb_program_output(const char *const *words, char **environment, GError **error);

/* Adds one word to a command. */
void annb_program_add(GStrvBuilder *words, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The words as a shell would read them back, whatever they hold. */
char *annb_program_quote(char *const *words);

#endif
