/* The leading fields of a NumPy array, which are the same in NumPy 1 and 2.
 *
 * NumPy's own inline accessors compile to reads of these. The buffer protocol would cost a query
 * more than all else that the plugin does. */
#ifndef PYTHON_ARRAY_H
#define PYTHON_ARRAY_H

#include "cpython.h"

typedef struct {
    PyObject head;
    PyTypeObject *scalar_type;
    char kind;
    char code; /* As in the `struct` module */
    char byte_order;
} array_type;

typedef struct {
    PyObject head;
    char *data;
    int rank;
    const Py_ssize_t *shape;
    const Py_ssize_t *strides;
    PyObject *base;
    const array_type *type;
    int flags;
} array;

#endif
