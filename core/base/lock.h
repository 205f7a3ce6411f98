/* Holds a mutex to the end of a block. ThreadSanitizer cannot see GLib's, so these are POSIX's. */
#ifndef ANNB_BASE_LOCK_H
#define ANNB_BASE_LOCK_H

#include <pthread.h>

static inline pthread_mutex_t *annb_lock_take(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void annb_lock_release(pthread_mutex_t **held) {
    pthread_mutex_unlock(*held);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration */
#define ANNB_HOLD(mutex)                                                                           \
    __attribute__((cleanup(annb_lock_release), unused)) pthread_mutex_t *held =                    \
        annb_lock_take(mutex)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
