/* The calls of CPython's stable ABI that the plugin makes, found when the interpreter is loaded. */
#ifndef PYTHON_CPYTHON_H
#define PYTHON_CPYTHON_H

#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include <ann/sdk.h>
#include <stdbool.h>

#define CPYTHON_CALLS(X)                                                                           \
    X(PyBool_FromLong)                                                                             \
    X(PyDict_New)                                                                                  \
    X(PyDict_SetItemString)                                                                        \
    X(PyErr_Clear)                                                                                 \
    X(PyErr_Fetch)                                                                                 \
    X(PyErr_NormalizeException)                                                                    \
    X(PyErr_Occurred)                                                                              \
    X(PyEval_RestoreThread)                                                                        \
    X(PyEval_SaveThread)                                                                           \
    X(PyFloat_FromDouble)                                                                          \
    X(PyGILState_Ensure)                                                                           \
    X(PyGILState_Release)                                                                          \
    X(PyImport_ExecCodeModule)                                                                     \
    X(PyList_GetItem)                                                                              \
    X(PyList_New)                                                                                  \
    X(PyList_SetItem)                                                                              \
    X(PyList_Size)                                                                                 \
    X(PyLong_AsLongLong)                                                                           \
    X(PyLong_FromLongLong)                                                                         \
    X(PyObject_CallFunctionObjArgs)                                                                \
    X(PyObject_CallMethod)                                                                         \
    X(PyObject_GetAttrString)                                                                      \
    X(PyObject_Str)                                                                                \
    X(PyUnicode_AsEncodedString)                                                                   \
    X(PyUnicode_DecodeFSDefault)                                                                   \
    X(PyBytes_AsString)                                                                            \
    X(Py_BuildValue)                                                                               \
    X(Py_CompileString)                                                                            \
    X(Py_DecRef)                                                                                   \
    X(Py_DecodeLocale)                                                                             \
    X(Py_InitializeEx)

typedef struct {
#define CPYTHON_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CPYTHON_CALLS(CPYTHON_POINTER)
    /* The stable ABI keeps it for good, but newer headers deprecate or omit it. */
    void (*Py_SetProgramName)(const wchar_t *name);
} cpython_calls;

extern cpython_calls cpython;

/* Starts the interpreter in `library` as if it were the program `executable`. It is never ended. */
ann_status cpython_start(const char *library, const char *executable, ann_message *error);

/* Any thread takes the interpreter's lock with the first, and gives it back with the second. */
void cpython_enter(void);
void cpython_leave(void);

static inline void cpython_release(PyObject **object) {
    cpython.Py_DecRef(*object);
}

/* A new reference, or NULL, that ends with its block. The lock must still be held there. */
#define cpython_owned __attribute__((cleanup(cpython_release))) PyObject *

#endif
