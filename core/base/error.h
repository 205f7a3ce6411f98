/* The host's errors: a GError whose code is the exit status that it leads to. */
#ifndef ANNB_BASE_ERROR_H
#define ANNB_BASE_ERROR_H

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { ANNB_FAILURE = 1, ANNB_BAD_INPUT = 2, ANNB_INTERRUPTED = 130 } annb_error_code;

void annb_error_set(GError **error, annb_error_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Each sets the error and is false: `return annb_refuse(error, "%s: no such file", path);` */
#define annb_refuse(error, ...) (annb_error_set(error, ANNB_BAD_INPUT, __VA_ARGS__), false)
#define annb_fail(error, ...) (annb_error_set(error, ANNB_FAILURE, __VA_ARGS__), false)
/* With the cause that errno names. */
#define annb_cannot_write(error, path)                                                             \
    annb_refuse(error, "cannot write %s: %s", path, g_strerror(errno))

/* "; did you mean 'x'?" for the candidates nearest to a misspelt word, or else the candidates, or
 * "". The list ends with NULL. */
char *annb_error_suggest(const char *word, const char *const *candidates);

#endif
