/* Lists what an index holds, for saving and loading it. */
#include "common/transfer.h"

#include "hnsw/index.h"

static void graph_transfer(archive *file, graph *self) {
    ARCHIVE_VALUE(file, self->entry);
    for (unsigned level = 0; level < self->layer_count; level++) {
        archive_arena(file, &self->layers[level].lists);
    }
}

void hnsw_transfer(archive *file, void *handle) {
    hnsw *index = handle;
    ARCHIVE_VALUE(file, index->row_count);
    ARCHIVE_VALUE(file, index->capacity);
    ARCHIVE_VALUE(file, index->void_node);
    ARCHIVE_VALUE(file, index->removed_count);
    ARCHIVE_VALUE(file, index->free_count);
    ARCHIVE_VALUE(file, index->first_free);
    ARCHIVE_VALUE(file, index->inserted_count);
    code_store_transfer(file, &index->store, index->capacity);
    graph_transfer(file, &index->graph);
    archive_arena(file, &index->records);
    archive_arena(file, &index->notes);
    row_table_transfer(file, &index->rows_by_id);
    row_table_transfer(file, &index->nodes_by_hash);
    for (uint32_t column = 0; column < index->column_count; column++) {
        column_index_transfer(file, &index->columns[column]);
    }
}
