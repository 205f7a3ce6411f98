/* Loads libpython, starts it, and hands its lock from thread to thread. */
#include "cpython.h"

#include <dlfcn.h>

cpython_calls cpython;

/* A thread keeps its state for good: making one for each query would cost a microsecond. */
static _Thread_local PyThreadState *thread_state;

static ann_status find_calls(void *library, ann_message *error) {
#define CPYTHON_ENTRY(name) {#name, (void **)&cpython.name},
    static const struct {
        const char *name;
        void **place;
    } entries[] = {CPYTHON_CALLS(CPYTHON_ENTRY) CPYTHON_ENTRY(Py_SetProgramName)};
    for (size_t i = 0; i < ANN_COUNT(entries); i++) {
        if (!(*entries[i].place = dlsym(library, entries[i].name))) {
            return ann_fail(error, ANN_FAILED, "cannot embed this Python: %s", dlerror());
        }
    }
    return ANN_OK;
}

ann_status cpython_start(const char *library, const char *executable, ann_message *error) {
    /* Global, since extension modules expect the interpreter's symbols and do not link to it. */
    void *loaded = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    if (!loaded) {
        return ann_fail(error, ANN_FAILED, "cannot embed %s: %s", executable, dlerror());
    }
    ann_status status = find_calls(loaded, error);
    if (status != ANN_OK) {
        return status;
    }
    /* From the program's name it finds pyvenv.cfg and its packages. The name must outlive it. */
    cpython.Py_SetProgramName(cpython.Py_DecodeLocale(executable, NULL));
    cpython.Py_InitializeEx(1);
    cpython_leave();
    return ANN_OK;
}

void cpython_enter(void) {
    if (thread_state) {
        cpython.PyEval_RestoreThread(thread_state);
    } else {
        cpython.PyGILState_Ensure();
    }
}

void cpython_leave(void) {
    thread_state = cpython.PyEval_SaveThread();
}
