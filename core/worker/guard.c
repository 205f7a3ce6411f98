/* What `plugin check` needs beyond the usual commands: the cause of a fault, and the heap's size.
 */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "worker/worker.h"

enum { MOST_LOANS = 256 };

/* Neither a signal handler nor a call of the table brings a context. */
static struct {
    annb_buffer fault;
    struct sigaction previous;
    ann_status (*fit)(void *index, const ann_rows *rows, ann_message *error);
    ann_status (*insert)(void *client, const ann_rows *rows, ann_message *error);
    ann_status (*load)(void *index, const char *folder, const ann_rows *rows, ann_message *error);
    struct {
        uintptr_t start, bytes;
    } loans[MOST_LOANS];
    size_t loan_count;
} guard;

static void note_loan(const void *start, size_t bytes) {
    size_t place = guard.loan_count++ % MOST_LOANS;
    guard.loans[place].start = (uintptr_t)start;
    guard.loans[place].bytes = start ? bytes : 0;
}

static const ann_rows *note_rows(const ann_rows *rows) {
    const ann_vectors *vectors = rows->vectors;
    const char *start = ann_row(vectors, 0);
    note_loan(start, (size_t)((const char *)ann_row(vectors, vectors->count) - start));
    note_loan(vectors->offsets, (vectors->count + 1) * sizeof(uint64_t));
    note_loan(rows->ids, vectors->count * sizeof(ann_id));
    for (uint32_t i = 0; i < rows->column_count; i++) {
        note_loan(rows->columns[i], vectors->count * sizeof(int64_t));
    }
    return rows;
}

static ann_status noting_fit(void *index, const ann_rows *rows, ann_message *error) {
    return guard.fit(index, note_rows(rows), error);
}

static ann_status noting_insert(void *client, const ann_rows *rows, ann_message *error) {
    return guard.insert(client, note_rows(rows), error);
}

static ann_status noting_load(void *index, const char *folder, const ann_rows *rows,
                              ann_message *error) {
    return guard.load(index, folder, note_rows(rows), error);
}

static uint32_t classify(const void *address) {
    /* The kernel tells, without a second fault, whether the address can be read. */
    if (pwrite(guard.fault.descriptor, address, 1, offsetof(annb_fault, probe)) == 1) {
        return ANNB_FAULT_READ_ONLY;
    }
    for (size_t i = 0; i < MOST_LOANS; i++) {
        if ((uintptr_t)address - guard.loans[i].start < guard.loans[i].bytes) {
            return ANNB_FAULT_KEPT_ROWS;
        }
    }
    return ANNB_FAULT_UNKNOWN;
}

static void on_fault(int number, siginfo_t *details, void *context) {
    int saved = errno;
    ((annb_fault *)guard.fault.data)->kind =
        details->si_code == SEGV_ACCERR ? classify(details->si_addr) : ANNB_FAULT_UNKNOWN;
    errno = saved;
    /* A plugin's runtime may have faults of its own, and carry on after them. */
    if (guard.previous.sa_flags & SA_SIGINFO) {
        guard.previous.sa_sigaction(number, details, context);
    } else {
        sigaction(number, &guard.previous, NULL);
        raise(number);
    }
}

ann_status annb_worker_guard(annb_worker *worker, annb_message *command, ann_value *reply,
                             ann_message *error) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (!annb_message_map_buffer(command, "fault", true, &guard.fault) ||
        sigaction(SIGSEGV, &action, &guard.previous) != 0) {
        return annb_worker_fail("watch for faults", error);
    }
    guard.fit = worker->plugin.fit;
    worker->plugin.fit = noting_fit;
    guard.insert = worker->mutate.insert;
    worker->mutate.insert = guard.insert ? noting_insert : NULL;
    guard.load = worker->save.load;
    worker->save.load = guard.load ? noting_load : NULL;
    return ANN_OK;
}

ann_status annb_worker_heap(annb_worker *worker, annb_message *command, ann_value *reply,
                            ann_message *error) {
    if (!mallctl) {
        return ann_fail(error, ANN_UNSUPPORTED, "this annb-worker has no jemalloc to count with");
    }
    /* Freed blocks in this thread's cache count as allocated, and statistics are a snapshot. */
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t));
    size_t bytes = 0;
    if (mallctl("stats.allocated", &bytes, &(size_t){sizeof bytes}, NULL, 0) != 0) {
        return ann_fail(error, ANN_UNSUPPORTED, "this annb-worker's jemalloc keeps no statistics");
    }
    annb_put_integer(reply, "allocated_bytes", (int64_t)bytes);
    return ANN_OK;
}
