/* Lists what each part holds. */
#include "common/transfer.h"

void quantizer_transfer(archive *file, quantizer *self) {
    ARCHIVE_VALUE(file, self->holds_bytes);
    ARCHIVE_VALUE(file, self->factor);
    archive_bytes(file, self->shift, self->dimension * sizeof *self->shift);
    archive_bytes(file, self->centre, self->dimension * sizeof *self->centre);
}

void code_store_transfer(archive *file, code_store *self, size_t capacity) {
    quantizer_transfer(file, &self->quantizer);
    ARCHIVE_VALUE(file, self->has_points);
    archive_arena(file, &self->codes);
    archive_arena(file, &self->spare_factors);
    if (self->has_points) {
        archive_arena(file, &self->points);
    }
    if (archive_has_loaded(file)) {
        archive_allocated(file, code_store_reserve(self, capacity));
    }
}

void row_table_transfer(archive *file, row_table *self) {
    ARCHIVE_VALUE(file, self->cell_count);
    archive_arena(file, &self->cells);
}

void column_index_transfer(archive *file, column_index *self) {
    ARCHIVE_VALUE(file, self->count);
    ARCHIVE_VALUE(file, self->sorted_count);
    archive_arena(file, &self->entries);
}
