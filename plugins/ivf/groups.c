/* A counting sort. */
#include "ivf/groups.h"

#include <stdlib.h>

#include "common/candidate.h"

bool groups_make(groups *self, run members, size_t taken, run centres, const uint32_t *homes) {
    groups_free(self);
    self->rows = calloc(taken, sizeof *self->rows);
    self->starts = calloc(centres.count, sizeof *self->starts);
    self->sizes = calloc(centres.count, sizeof *self->sizes);
    if (!self->rows || !self->starts || !self->sizes) {
        return false;
    }
    for (size_t i = 0; i < taken; i++) {
        uint32_t home = homes[run_sample(members, i, taken)];
        if (home != NO_ROW) {
            self->sizes[home - centres.first]++;
        }
    }
    for (size_t centre = 0, end = 0; centre < centres.count; centre++) {
        self->starts[centre] = end += self->sizes[centre];
    }
    for (size_t i = taken; i-- > 0;) {
        uint32_t row = run_sample(members, i, taken);
        if (homes[row] != NO_ROW) {
            self->rows[--self->starts[homes[row] - centres.first]] = row;
        }
    }
    return true;
}

void groups_free(groups *self) {
    free(self->rows);
    free(self->starts);
    free(self->sizes);
    *self = (groups){0};
}
