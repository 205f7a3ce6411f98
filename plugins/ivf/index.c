/* The life of an index: shaped, saved, loaded and freed. */
#include <stdlib.h>

#include "common/sizes.h"
#include "common/transfer.h"
#include "ivf/ivf.h"

enum { LISTS_PER_ROOT = 4, LEAST_LIST_ROWS = 32 };

static size_t automatic_list_count(size_t row_count) {
    size_t by_root = (size_t)(LISTS_PER_ROOT * sqrt((double)row_count));
    return larger(smaller(by_root, row_count / LEAST_LIST_ROWS), 1);
}

index_status ivf_prepare(const index_settings *settings, const ann_rows *rows, void **handle) {
    ivf *index = *handle = calloc(1, sizeof *index);
    if (!index) {
        return INDEX_NO_MEMORY;
    }
    size_t row_count = rows->vectors->count, asked = ann_integer(settings->arguments, "nlist");
    index->settings = *settings;
    index->gate = GATE_INITIALIZER;
    index->lists.count = asked ? asked : automatic_list_count(row_count);
    index->regions.count = (size_t)sqrt((double)index->lists.count);
    index->lists.first_centre = index->regions.count;
    index->first_row = index->regions.count + index->lists.count;
    if (asked > row_count) {
        return INDEX_TOO_FEW_ROWS;
    }
    if (index->first_row + row_count > INT32_MAX ||
        rows->vectors->dimension > QUANTIZER_MOST_BYTES) {
        return INDEX_TOO_LARGE;
    }
    bool has_memory = roster_init(&index->roster, rows->column_count) &&
                      code_store_fit(&index->store, settings->set, settings->metric, rows->vectors);
    return has_memory ? INDEX_OK : INDEX_NO_MEMORY;
}

bool ivf_reserve(ivf *index, size_t capacity) {
    return code_store_reserve(&index->store, capacity) &&
           arena_reserve(&index->homes, capacity * sizeof(uint32_t)) &&
           arena_reserve(&index->spills, capacity * sizeof(uint32_t)) &&
           arena_reserve(&index->freed, capacity * sizeof(uint32_t)) &&
           roster_reserve(&index->roster, capacity);
}

void ivf_transfer(archive *file, void *handle) {
    ivf *index = handle;
    roster_transfer(file, &index->roster);
    code_store_transfer(file, &index->store, index->roster.capacity);
    short_coder_transfer(file, &index->coder, index->settings.set);
    lists_transfer(file, &index->regions);
    lists_transfer(file, &index->lists);
    ARCHIVE_VALUE(file, index->present_count);
    ARCHIVE_VALUE(file, index->has_voids);
    ARCHIVE_VALUE(file, index->least_spill);
    ARCHIVE_VALUE(file, index->freed_count);
    ARCHIVE_VALUE(file, index->reusable_count);
    archive_arena(file, &index->homes);
    archive_arena(file, &index->spills);
    archive_arena(file, &index->freed);
}

void ivf_destroy(void *handle) {
    ivf *index = handle;
    code_store_free(&index->store);
    roster_free(&index->roster);
    short_coder_free(&index->coder);
    lists_free(&index->regions);
    lists_free(&index->lists);
    arena_free(&index->homes);
    arena_free(&index->spills);
    arena_free(&index->freed);
    ivf_free_writer(index);
    free(index);
}

uint64_t ivf_bytes(const void *handle) {
    const ivf *index = handle;
    size_t row_count = index->roster.row_count;
    const writer *writes = index->writer;
    size_t for_writes = writes ? writes->places.bytes + writes->sorter.table.panels.bytes +
                                     index->freed_count * sizeof(uint32_t)
                               : 0;
    return sizeof *index + for_writes + code_store_bytes(&index->store, row_count) +
           row_count * 2 * sizeof(uint32_t) + roster_bytes(&index->roster) +
           index->coder.axes.panels.bytes + lists_bytes(&index->regions, &index->coder) +
           lists_bytes(&index->lists, &index->coder);
}
