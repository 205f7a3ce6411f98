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
        gate_leave(pass);
        pthread_mutex_lock(&self->lock);
        atomic_store(&pass->is_inside, true);
        pthread_mutex_unlock(&self->lock);
    }
}

void gate_leave(gate_pass *pass) {
    atomic_store_explicit(&pass->is_inside, false, memory_order_release);
}

void gate_close(gate *self) {
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->is_closed, true);
    for (const gate_pass *pass = self->passes; pass; pass = pass->next) {
        while (atomic_load(&pass->is_inside)) {
            nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL); /* It may need this core */
        }
    }
}

void gate_open(gate *self) {
    atomic_store(&self->is_closed, false);
    pthread_mutex_unlock(&self->lock);
}
