/* Reader and writer each raise a flag and then read the other's, so one of them always yields. */
#include "common/gate.h"

#include <stdbool.h>
#include <time.h>

void gate_register(gate *self, gate_pass *pass) {
    pthread_mutex_lock(&self->lock);
    pass->next = self->passes;
    self->passes = pass;
    pthread_mutex_unlock(&self->lock);
}

void gate_unregister(gate *self, gate_pass *pass) {
    pthread_mutex_lock(&self->lock);
    gate_pass **link = &self->passes;
    while (*link != pass) {
        link = &(*link)->next;
    }
    *link = pass->next;
    pthread_mutex_unlock(&self->lock);
}

void gate_enter(gate *self, gate_pass *pass) {
    atomic_store(&pass->is_inside, true);
    if (atomic_load(&self->is_closed)) {
        atomic_fetch_add(&self->waiting, 1);
        gate_leave(pass);
        pthread_mutex_lock(&self->lock);
        atomic_store(&pass->is_inside, true);
        atomic_fetch_sub(&self->waiting, 1);
        pthread_mutex_unlock(&self->lock);
    }
}

void gate_leave(gate_pass *pass) {
    atomic_store_explicit(&pass->is_inside, false, memory_order_release);
}

/* The reader may need this core. */
static void pause_for_reader(void) {
    nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
}

void gate_close(gate *self) {
    while (atomic_load(&self->waiting) > 0) {
        pause_for_reader();
    }
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->is_closed, true);
    for (const gate_pass *pass = self->passes; pass; pass = pass->next) {
        while (atomic_load(&pass->is_inside)) {
            pause_for_reader();
        }
    }
}

void gate_open(gate *self) {
    atomic_store(&self->is_closed, false);
    pthread_mutex_unlock(&self->lock);
}
