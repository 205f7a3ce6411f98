/* The machine: the cores that may be used for measuring, and its description for manifests. */
#ifndef ANNB_SYSTEM_MACHINE_H
#define ANNB_SYSTEM_MACHINE_H

#include "base/value.h"

typedef struct {
    /* One CPU of each physical core of the fastest kind that this process may use. Those that
     * come first are to be used first. */
    ann_value cores;
    uint64_t memory_bytes;       /* The machine's, or less in a container */
    const char *instruction_set; /* The widest, as plugins name them */
    ann_value hardware;          /* What makes two machines alike */
    ann_value description;
} annb_machine;

/* Read once, on the first call, which must come before any thread is pinned. */
const annb_machine *annb_machine_get(void);

/* All of the machine, whichever part a cgroup allows us. The caller destroys it. */
struct hwloc_topology *annb_machine_load_topology(void);

/* A file or folder that belongs to the executable: "annb-worker", "plugins" or "configs". */
char *annb_machine_own_path(const char *name);

#endif
