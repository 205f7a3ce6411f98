/* A run of rows, sorted by the centres to which they belong. */
#ifndef IVF_GROUPS_H
#define IVF_GROUPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `count` rows from `first` on. */
typedef struct {
    uint32_t first;
    size_t count;
} run;

/* Starts as all zero. Those of the i-th centre are sizes[i] rows, from rows[starts[i]] on. */
typedef struct {
    uint32_t *rows, *starts, *sizes;
} groups;

/* Takes `taken` of the members, evenly spread, but for those whose home is NO_ROW. Returns false if
 * memory is short. */
bool groups_make(groups *self, run members, size_t taken, run centres, const uint32_t *homes);
void groups_free(groups *self);

static inline uint32_t run_sample(run members, size_t number, size_t taken) {
    return members.first + number * members.count / taken;
}

#endif
