/* Linear probing, with entries shifted back on removal so that no tombstones build up. */
#include "common/row_table.h"

typedef struct {
    uint32_t key;
    uint32_t row_plus_one; /* 0 in an empty cell */
} cell;

static cell *cell_at(const row_table *self, size_t place) {
    return (cell *)self->cells.data + place % self->cell_count;
}

static size_t home(const row_table *self, uint32_t key) {
    uint64_t mixed = key * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U;
    return (mixed >> 32) * self->cell_count >> 32;
}

bool row_table_reserve(row_table *self, size_t count) {
    row_table larger = {.cell_count = count + count / 2 + 1};
    if (larger.cell_count <= self->cell_count) {
        return true;
    }
    if (!arena_reserve(&larger.cells, larger.cell_count * sizeof(cell))) {
        return false;
    }
    for (size_t place = 0; place < self->cell_count; place++) {
        const cell *old = cell_at(self, place);
        if (old->row_plus_one) {
            row_table_add(&larger, old->key, old->row_plus_one - 1);
        }
    }
    row_table_free(self);
    *self = larger;
    return true;
}

void row_table_free(row_table *self) {
    arena_free(&self->cells);
    self->cell_count = 0;
}

void row_table_add(row_table *self, uint32_t key, uint32_t row) {
    size_t place = home(self, key);
    while (cell_at(self, place)->row_plus_one) {
        place++;
    }
    *cell_at(self, place) = (cell){key, row + 1};
}

void row_table_remove(row_table *self, uint32_t key, uint32_t row) {
    size_t hole = home(self, key);
    while (cell_at(self, hole)->row_plus_one != row + 1) {
        hole++;
    }
    for (size_t place = hole + 1; cell_at(self, place)->row_plus_one; place++) {
        size_t start = home(self, cell_at(self, place)->key);
        size_t displacement = (place + self->cell_count - start) % self->cell_count;
        if (displacement >= place - hole) {
            *cell_at(self, hole) = *cell_at(self, place);
            hole = place;
        }
    }
    *cell_at(self, hole) = (cell){0};
}

uint32_t row_table_next(const row_table *self, uint32_t key, size_t *cursor) {
    for (size_t start = home(self, key);;) {
        const cell *found = cell_at(self, start + (*cursor)++);
        if (found->key == key || !found->row_plus_one) {
            return found->row_plus_one - 1;
        }
    }
}
