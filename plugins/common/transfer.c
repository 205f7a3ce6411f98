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
    archive_arena(file, &self->corrections);
    ARCHIVE_VALUE(file, self->exception_count);
    if (self->has_points || self->exception_count > 0) {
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

static void column_index_transfer(archive *file, column_index *self) {
    ARCHIVE_VALUE(file, self->count);
    ARCHIVE_VALUE(file, self->sorted_count);
    archive_arena(file, &self->entries);
}

void roster_transfer(archive *file, roster *self) {
    ARCHIVE_VALUE(file, self->row_count);
    ARCHIVE_VALUE(file, self->capacity);
    ARCHIVE_VALUE(file, self->removed_count);
    ARCHIVE_VALUE(file, self->added_count);
    archive_arena(file, &self->records);
    row_table_transfer(file, &self->rows_by_id);
    for (uint32_t column = 0; column < self->column_count; column++) {
        column_index_transfer(file, &self->columns[column]);
    }
}

void byte_table_transfer(archive *file, byte_table *self, isa set) {
    size_t shape[] = {self->row_count, self->length};
    ARCHIVE_VALUE(file, shape);
    if (archive_has_loaded(file)) {
        archive_allocated(file, byte_table_allocate(self, set, shape[0], shape[1]));
    }
    archive_arena(file, &self->panels);
    archive_arena(file, &self->scales);
}

void short_coder_transfer(archive *file, short_coder *self, isa set) {
    self->kernels = ISA_SELECT(short_kernels, set);
    size_t row_step = self->kernels->row_step;
    ARCHIVE_VALUE(file, row_step);
    archive_expect(file, row_step == self->kernels->row_step,
                   "it is laid out for another instruction set");
    ARCHIVE_VALUE(file, self->is_product);
    ARCHIVE_VALUE(file, self->hedges);
    ARCHIVE_VALUE(file, self->lines);
    ARCHIVE_VALUE(file, self->axis_count);
    ARCHIVE_VALUE(file, self->flatness);
    ARCHIVE_VALUE(file, self->sizes);
    ARCHIVE_VALUE(file, self->emphasis);
    ARCHIVE_VALUE(file, self->origin);
    ARCHIVE_VALUE(file, self->words);
    ARCHIVE_VALUE(file, self->plain_words);
    byte_table_transfer(file, &self->axes, set);
}
