/* Loads libpython, starts it, and hands its lock from thread to thread. */
#include "cpython.h"

#include <dlfcn.h>
#include <pthread.h>

cpython_calls cpython;

/* A thread keeps its state until it ends: making one for each query would cost a microsecond. */
static _Thread_local PyThreadState *thread_state;
static _Thread_local PyGILState_STATE state_before;
static pthread_key_t thread_end;

/* This frees what the class kept in a threading.local. */
static void release_thread(void *unused) {
    cpython_enter();
    cpython.PyGILState_Release(state_before);
}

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

/* Unlike the program, an embedded Python before 3.15 has only ASCII where no locale is set. */
static void choose_utf8(void *library) {
    int *mode = dlsym(library, "Py_UTF8Mode");
    if (mode) {
        *mode = 1;
    }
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
    /* Before Python makes its own key, which the release reads: libc clears them in that order. */
    if (pthread_key_create(&thread_end, release_thread) != 0) {
        return ann_fail(error, ANN_FAILED, "cannot embed %s: no thread key is left", executable);
    }
    choose_utf8(loaded);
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
        state_before = cpython.PyGILState_Ensure();
        pthread_setspecific(thread_end, &thread_end);
    }
}

void cpython_leave(void) {
    thread_state = cpython.PyEval_SaveThread();
}
