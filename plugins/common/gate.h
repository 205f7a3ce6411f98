/* A lock for many readers and one writer, in which readers write to no shared cache line. */
#ifndef COMMON_GATE_H
#define COMMON_GATE_H

#include <pthread.h>
#include <stdatomic.h>

/* Each reader owns one. */
typedef struct gate_pass {
    atomic_bool is_inside;
    struct gate_pass *next;
} gate_pass;

typedef struct {
    atomic_bool is_closed;
    atomic_uint waiting;  /* Readers, which enter before the gate closes again */
    pthread_mutex_t lock; /* Held while the gate is closed, and to change the list */
    gate_pass *passes;
} gate;

#define GATE_INITIALIZER ((gate){.lock = PTHREAD_MUTEX_INITIALIZER})

void gate_register(gate *self, gate_pass *pass);
void gate_unregister(gate *self, gate_pass *pass);

void gate_enter(gate *self, gate_pass *pass);
void gate_leave(gate_pass *pass);

/* Returns when every reader has left. None enters until the same thread opens the gate. */
void gate_close(gate *self);
void gate_open(gate *self);

#endif
