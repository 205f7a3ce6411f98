/* The subcommands, and what they share in reading a command line. */
#ifndef ANNB_CLI_COMMAND_H
#define ANNB_CLI_COMMAND_H

#include "base/error.h"

/* argv[0] is the subcommand's name. Each returns the exit status, or sets an error. */
int annb_command_run(int argc, char **argv, GError **error);
int annb_command_dataset(int argc, char **argv, GError **error);
int annb_command_import(int argc, char **argv, GError **error);

/* Takes the options out of the command line, and leaves the other words. Declare every option that
 * has a value as G_OPTION_ARG_FILENAME or _FILENAME_ARRAY, which pass its bytes on unchanged. */
bool annb_options_parse(const char *usage, const char *summary, const GOptionEntry *entries,
                        int *argc, char ***argv, GError **error);

/* Each leaves its result alone if `text` is NULL, and names `option` in its error. */
bool annb_options_count(const char *option, const char *text, uint64_t least, uint64_t most,
                        uint64_t *count, GError **error);
/* Bytes, with an optional K, M, G or T, all binary. */
bool annb_options_size(const char *option, const char *text, uint64_t *bytes, GError **error);
/* The position of `text` among the names, which end with NULL. */
bool annb_options_choice(const char *option, const char *text, const char *const *names,
                         unsigned *choice, GError **error);

#endif
