/* The memory of a beam, and what is done to it once in a search. */
#include "common/beam.h"

beam beam_make(isa set) {
    return (beam){.kernels = ISA_SELECT(beam_kernels, set)};
}

void beam_free(beam *self) {
    arena_free(&self->memory);
}

bool beam_reserve(beam *self, size_t width) {
    if (!arena_reserve(&self->memory, CACHE_LINE + whole_lines(width * sizeof(candidate)))) {
        return false;
    }
    self->items = (candidate *)self->memory.data + BEAM_BLOCK;
    return true;
}

void beam_reset(beam *self, size_t width) {
    memset(self->items, 0xff, whole_lines(width * sizeof(candidate)));
    self->width = width;
    self->count = 0;
    self->cursor = 0;
}

void beam_clear_marks(beam *self) {
    for (size_t place = 0, count = self->count; place < count; place++) {
        self->items[place] &= ~(candidate)BEAM_EXPANDED;
    }
    self->cursor = 0;
}
