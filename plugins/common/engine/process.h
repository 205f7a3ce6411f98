/* Child processes that end with the worker, and the log that they write. */
#ifndef COMMON_ENGINE_PROCESS_H
#define COMMON_ENGINE_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "common/engine/text.h"

/* Starts as {0}. Each word reaches the program as it is. */
typedef struct {
    char *words; /* As in argz.h */
    size_t length;
    bool incomplete;
} engine_command;

/* Adds one word. */
__attribute__((format(printf, 2, 3))) void engine_command_add(engine_command *command,
                                                              const char *format, ...);
/* Adds words from a list that ends with NULL. */
void engine_command_extend(engine_command *command, const char *const *words);

typedef struct {
    int folder; /* The working folder's descriptor, or -1 to stay */
    int log;    /* Gets both output streams */
    int stop_signal;
    bool drop_root;
} engine_launch;

/* The program through which commands reach a server's own container, or NULL if it has none. */
const char *engine_process_runner(void);

/* Runs it where the server is. Frees the command. Gives -1, with errno set, on failure. A child
 * that cannot execute the command says why in the log. The calling thread must outlive the child.
 */
pid_t engine_process_start(const engine_launch *launch, engine_command *command);
/* Waits for the end, and tells whether it was a success. */
bool engine_process_finish(pid_t process);
/* Whether the child has ended, and how. It leaves the child to be waited for. */
bool engine_process_has_ended(pid_t process, engine_text *how);

/* A log lives in memory, so that it can tell of a full disk. Gives -1 on failure. */
int engine_log_open(void);
/* Appends the last whole lines that fit in `most_bytes`. */
void engine_log_tail(int log, size_t most_bytes, engine_text *tail);

#endif
