/* Lists what an index holds, for saving and loading it. */
#include "common/transfer.h"

#include "common/hnsw/index.h"

static void graph_transfer(archive *file, graph *self) {
    ARCHIVE_VALUE(file, self->entry);
    for (unsigned level = 0; level < self->layer_count; level++) {
        archive_arena(file, &self->layers[level].lists);
    }
}

void hnsw_transfer(archive *file, void *handle) {
    hnsw *index = handle;
    ARCHIVE_VALUE(file, index->void_node);
    ARCHIVE_VALUE(file, index->free_count);
    ARCHIVE_VALUE(file, index->first_free);
    roster_transfer(file, &index->roster);
    code_store_transfer(file, &index->store, index->roster.capacity);
    graph_transfer(file, &index->graph);
    archive_arena(file, &index->notes);
    row_table_transfer(file, &index->nodes_by_hash);
}
