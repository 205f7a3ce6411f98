/* Carries values into Python, and text and exceptions out of it. All but the first need the lock.
 */
#ifndef PYTHON_BRIDGE_H
#define PYTHON_BRIDGE_H

#include "cpython.h"

/* Starts the chosen Python and the plugin's own modules in it. */
ann_status bridge_start(const char *choice, ann_message *error);

/* The module annb_driver. */
extern PyObject *bridge_driver;

/* Each returns a new reference, or NULL with an exception. NULL becomes None. */
PyObject *bridge_value(const ann_value *value);
PyObject *bridge_vectors(const ann_vectors *vectors);

/* These take over a reference, which may be NULL with an exception, and then give 0 or "". */
int64_t bridge_integer(PyObject *number);
void bridge_text(PyObject *object, ann_message *text);

/* Turns the pending exception, if there is one, into a status and a traceback. Then gives the lock
 * back. */
ann_status bridge_leave(ann_message *error);

#endif
