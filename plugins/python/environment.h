/* Finds the Python that the user names, and the shared library that holds its interpreter. */
#ifndef PYTHON_ENVIRONMENT_H
#define PYTHON_ENVIRONMENT_H

#include <ann/base.h>

/* `choice` is an interpreter, a venv or a conda prefix; NULL or empty for the default. A default
 * that cannot be used is ANN_UNSUPPORTED. */
ann_status environment_start(const char *choice, ann_message *error);

#endif
