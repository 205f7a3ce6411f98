/* Ctrl-C, and the other signals that ask the host to stop. */
#ifndef ANNB_SYSTEM_INTERRUPT_H
#define ANNB_SYSTEM_INTERRUPT_H

#include "base/error.h"

/* Call it before any thread starts. From then on a signal removes unfinished files and exits. */
void annb_interrupt_install(void);

/* While deferred, the first signal only asks the work to stop, so that it can sum up. */
void annb_interrupt_defer(bool deferred);

/* Becomes readable when a stop is asked for. */
int annb_interrupt_descriptor(void);
/* The signal that asked for it, or 0. */
int annb_interrupt_signal(void);
/* False, with the error set, once a stop has been asked for. */
bool annb_interrupt_check(GError **error);

#endif
