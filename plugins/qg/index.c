/* The life of an index: built on an HNSW, saved, loaded and freed. */
#include <stdlib.h>

#include "common/hnsw/linker.h"
#include "common/transfer.h"
#include "qg/qg.h"

index_status qg_prepare(const index_settings *settings, const ann_rows *rows, void **handle) {
    qg *index = *handle = calloc(1, sizeof *index);
    if (!index) {
        return INDEX_NO_MEMORY;
    }
    void *base = NULL;
    index_status status = hnsw_prepare(settings, rows, &base);
    index->base = base;
    return status;
}

static void drop_edges(qg *index) {
    for (unsigned level = 0; level < MOST_LAYERS; level++) {
        arena_free(&index->layers[level].blocks);
        index->layers[level] = (edge_layer){0};
    }
}

index_status qg_fill(void *handle, const ann_rows *rows) {
    qg *index = handle;
    index_status status = hnsw_insert(index->base, rows);
    linker *all = status == INDEX_OK ? linkers_create(index->base) : NULL;
    if (!all) {
        return status == INDEX_OK ? INDEX_NO_MEMORY : status;
    }
    linkers_fill_up(all);
    linkers_destroy(all);
    hnsw_seal(index->base);
    if (!qg_encode_edges(index) || !qg_calibrate(index)) {
        return INDEX_NO_MEMORY;
    }
    if (!index->uses_edges) {
        drop_edges(index);
    }
    return INDEX_OK;
}

void qg_transfer(archive *file, void *handle) {
    qg *index = handle;
    hnsw_transfer(file, index->base);
    short_coder_transfer(file, &index->coder, index->base->settings.set);
    for (edge_layer *layer = index->layers; layer < index->layers + MOST_LAYERS; layer++) {
        ARCHIVE_VALUE(file, layer->block_count);
        ARCHIVE_VALUE(file, layer->node_bytes);
        archive_arena(file, &layer->blocks);
    }
    ARCHIVE_VALUE(file, index->profile);
    ARCHIVE_VALUE(file, index->uses_edges);
}

void qg_destroy(void *handle) {
    qg *index = handle;
    if (index->base) {
        hnsw_destroy(index->base);
    }
    drop_edges(index);
    short_coder_free(&index->coder);
    free(index);
}

uint64_t qg_bytes(const void *handle) {
    const qg *index = handle;
    uint64_t bytes = sizeof *index + hnsw_bytes(index->base) + index->coder.axes.panels.bytes;
    for (unsigned level = 0; level < index->base->graph.layer_count; level++) {
        bytes += index->base->roster.row_count / index->base->graph.layers[level].period *
                 index->layers[level].node_bytes;
    }
    return bytes;
}
