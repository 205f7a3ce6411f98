/* Fits a short coder to the graph's links, and encodes them all. */
#include <stdlib.h>

#include "common/parallel.h"
#include "common/sizes.h"
#include "qg/qg.h"

enum { ROWS_PER_CHUNK = 16 * BYTE_QUERY_GROUP, TELLING_PLACE = 8 };

/* Longer codes save hops, but make each hop nearly as much slower, and are most of the index. */
#define NOISE 0.032
#define BITS_PER_DIMENSION 0.75
/* A node keeps its point if its code's margin is this share of the distances around it. What a
 * correction leaves of that would begin to cost recall. */
#define MOST_BLUR 0.5F
/* All do if most axes are much narrower than the rest, since a query may lie along those. */
#define LEAST_FLATNESS 0.1F

typedef struct {
    _Alignas(CACHE_LINE) short_scratch scratch;
} encoder;

typedef struct {
    qg *index;
    encoder *encoders;
    arena projections;
    bool *needs_point;
} encoding_work;

/* A twin has no links, and gives a step of no length. */
static void pick_link(const void *context, size_t row, uint32_t *start, uint32_t *end) {
    uint32_t links[MOST_LINKS];
    size_t count = graph_read(context, row, links);
    *start = row;
    *end = count > 0 ? links[row % count] : row;
}

static float *projection_of(const encoding_work *work, uint32_t row) {
    return (float *)work->projections.data + row * short_stride(&work->index->coder);
}

static void project_rows(void *context, size_t begin, size_t end, unsigned thread) {
    const encoding_work *work = context;
    uint32_t rows[ROWS_PER_CHUNK];
    for (size_t row = begin; row < end; row++) {
        rows[row - begin] = row;
    }
    short_coder_project(&work->index->coder, &work->index->base->store, rows, end - begin,
                        &work->encoders[thread].scratch, projection_of(work, begin));
}

static bool needs_point(const code_store *store, const probe *node, candidate *links,
                        size_t count) {
    if (count < 2) {
        return true;
    }
    candidates_sort(links, count);
    candidate far = links[smaller(count - 1, TELLING_PLACE)];
    float nearest = candidate_distance(links[0]);
    return code_store_margin(store, node, far) > MOST_BLUR * (candidate_distance(far) - nearest) ||
           code_store_margin(store, node, links[0]) > MOST_BLUR * nearest;
}

static void encode_list(const encoding_work *work, encoder *self, unsigned level, uint32_t node) {
    const qg *index = work->index;
    const code_store *store = &index->base->store;
    probe *from = &self->scratch.reader;
    uint32_t links[MOST_LINKS];
    candidate lengths[MOST_LINKS];
    size_t count = graph_read(&index->base->graph.layers[level], node, links);
    probe_set_start(from, store, node);
    code_store_prefetch(store, from, links, count);
    code_store_score(store, from, links, count, NO_CANDIDATE, lengths);
    for (size_t block = 0, next = 0; block < index->layers[level].block_count; block++) {
        short_steps steps = {.start = projection_of(work, node)};
        for (; steps.count < BLOCK_ROWS && next < count; steps.count++, next++) {
            steps.ends[steps.count] = projection_of(work, links[next]);
            steps.squares[steps.count] = candidate_distance(lengths[next]);
        }
        short_coder_encode(&index->coder, &self->scratch, &steps,
                           qg_blocks(index, level, node) +
                               block * short_block_bytes(&index->coder));
    }
    if (level == 0) {
        work->needs_point[node] = needs_point(store, from, lengths, count);
    }
}

static void encode_nodes(void *context, size_t begin, size_t end, unsigned thread) {
    const encoding_work *work = context;
    for (uint32_t node = begin; node < end; node++) {
        for (unsigned level = 0; level <= graph_height(&work->index->base->graph, node); level++) {
            encode_list(work, &work->encoders[thread], level, node);
        }
    }
}

static bool allocate(encoding_work *work) {
    qg *index = work->index;
    const hnsw *base = index->base;
    size_t row_count = base->roster.row_count;
    bool complete =
        arena_reserve(&work->projections, row_count * short_stride(&index->coder) * sizeof(float));
    for (unsigned thread = 0; complete && thread < base->settings.threads; thread++) {
        complete =
            short_scratch_allocate(&work->encoders[thread].scratch, &index->coder, &base->store);
    }
    for (unsigned level = 0; complete && level < base->graph.layer_count; level++) {
        const graph_layer *links = &base->graph.layers[level];
        edge_layer *layer = &index->layers[level];
        layer->block_count = divide_up(links->degree, BLOCK_ROWS);
        layer->node_bytes = layer->block_count * short_block_bytes(&index->coder);
        complete = arena_reserve(&layer->blocks, row_count / links->period * layer->node_bytes);
    }
    return complete;
}

bool qg_encode_edges(qg *index) {
    hnsw *base = index->base;
    unsigned threads = base->settings.threads;
    size_t row_count = base->roster.row_count;
    short_plan plan = {
        .set = base->settings.set,
        .threads = threads,
        .lines = short_lines(base->settings.arguments),
        .noise = NOISE,
        .bits_per_dimension = BITS_PER_DIMENSION,
        .hedges = true,
        .pick_step = pick_link,
        .context = &base->graph.layers[0],
        .row_count = row_count,
    };
    encoding_work work = {.index = index,
                          .encoders = lines_allocate(threads, sizeof(encoder)),
                          .needs_point = malloc(row_count * sizeof(bool))};
    bool has_memory = work.encoders && work.needs_point &&
                      short_coder_fit(&index->coder, &base->store, &plan) && allocate(&work);
    if (has_memory) {
        parallel_for(threads, row_count, ROWS_PER_CHUNK, project_rows, &work);
        parallel_for(threads, row_count, ROWS_PER_CHUNK, encode_nodes, &work);
    }
    for (unsigned thread = 0; work.encoders && thread < threads; thread++) {
        short_scratch_free(&work.encoders[thread].scratch);
    }
    free(work.encoders);
    arena_free(&work.projections);
    has_memory =
        has_memory && (index->coder.flatness < LEAST_FLATNESS ||
                       code_store_shrink(&base->store, row_count, work.needs_point, threads));
    free(work.needs_point);
    return has_memory;
}
