/* Hands one query to Python. */
#ifndef PYTHON_VECTOR_H
#define PYTHON_VECTOR_H

#include "index.h"

/* Returns a borrowed array that the class may keep or change, or NULL with an exception. */
PyObject *vector_fill(python_client *client, const ann_vectors *query);

#endif
