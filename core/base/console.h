/* Messages and progress on stderr. Any thread may call these. */
#ifndef ANNB_BASE_CONSOLE_H
#define ANNB_BASE_CONSOLE_H

#include <glib.h>
#include <stdint.h>

/* A line that stays. */
void annb_console_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A line that the next one replaces on a terminal. Elsewhere it is a plain line, at most once in
 * ten seconds. Work that ends within a moment shows none. */
void annb_console_status(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A status with a percentage and the time left, for work that began at this annb_clock_now(). */
void annb_console_progress(const char *activity, uint64_t done, uint64_t total, uint64_t start);
void annb_console_clear_status(void);

/* "45 s", "12 min", "3.5 h". */
char *annb_console_duration(double seconds);
/* Valid UTF-8 in which no control character can steer a terminal; line breaks stay. */
char *annb_console_printable(const char *text);

#endif
