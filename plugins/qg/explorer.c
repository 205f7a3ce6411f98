/* Descends the layers greedily, and then expands nodes in the order of their estimates.
 *
 * A node is queued once for each link that reaches it, since one unlucky estimate must not exclude
 * it. The search stops by distance and not by count, which gives hard queries more of the time. */
#include "qg/explorer.h"

#include "common/sizes.h"

enum {
    HOPS_PER_EFFORT = 8, /* At most. Far queries find all rows at much the same distance */
    SPARE_HOPS = 64,
    EFFORT_WITHOUT_SLACK = 2, /* Times k */
};

/* Nodes are expanded in batches, while the next batch is on its way from memory. A wide one wastes
 * hops as long as the search is still closing in. */
enum { FIRST_BATCH = 2, MOST_BATCH = 6, HOPS_PER_WIDENING = 8 };

bool explorer_init(explorer *self, const qg *index) {
    *self = (explorer){.index = index};
    return walker_init(&self->walker, index->base) &&
           short_scratch_allocate(&self->scratch, &index->coder, &index->base->store);
}

void explorer_free(explorer *self) {
    walker_free(&self->walker);
    short_scratch_free(&self->scratch);
    bucket_queue_free(&self->queue);
}

/* Past the measured ranks, it goes on as in the last octave. */
static float typical_distance(const qg *index, size_t rank) {
    float octaves = log2f((float)rank);
    size_t below = smaller((size_t)octaves, PROFILE_OCTAVES - 1);
    const float *profile = index->profile + below;
    return profile[0] + (octaves - (float)below) * (profile[1] - profile[0]);
}

bool explorer_prepare(explorer *self, size_t k, size_t effort) {
    if (self->reach.k == k && self->reach.effort == effort) {
        return true;
    }
    const qg *index = self->index;
    size_t row_count = index->base->roster.row_count,
           wanted = smaller(larger(effort, k), row_count);
    float gap = typical_distance(index, wanted) - typical_distance(index, EFFORT_WITHOUT_SLACK * k);
    /* Slack alone could end the search early where distances grow unlike those of typical rows, as
     * they often do for ip. */
    size_t least_rank = wanted / (index->coder.is_product ? 1 : HOPS_PER_EFFORT);
    reach next = {
        .k = k,
        .effort = effort,
        .width = larger(least_rank, ranker_width(&self->walker.ranker, k)),
        .least_rank = least_rank > k ? least_rank : 0,
        .most_hops = smaller(HOPS_PER_EFFORT * wanted + SPARE_HOPS, row_count),
        .slack = gap / fmaxf(fabsf(typical_distance(index, k)), fabsf(gap) / 1e6F + SMALLEST_SCALE),
    };
    size_t most_links = index->base->graph.layers[0].degree;
    bool has_room = walker_reserve(&self->walker, larger(wanted, next.width), k) &&
                    bucket_queue_reserve(&self->queue, (next.most_hops + 1) * most_links);
    self->reach = has_room ? next : (reach){0};
    return has_room;
}

typedef struct {
    size_t count;
    float estimates[MOST_BATCH * MOST_LINKS];
    uint32_t links[MOST_BATCH * MOST_LINKS]; /* As the graph holds them: a row plus one */
} neighbours;

static inline void fetch_edges(const qg *index, unsigned level, uint32_t node) {
    const graph_layer *layer = &index->base->graph.layers[level];
    prefetch_lines(qg_blocks(index, level, node), index->layers[level].node_bytes);
    prefetch_lines(graph_list(layer, node), layer->list_bytes);
}

/* Appends the node's neighbours that seem to lie below the bound. */
static inline void estimate(const explorer *self, unsigned level, candidate node, float bound,
                            neighbours *near) {
    const qg *index = self->index;
    uint32_t row = candidate_row(node);
    const void *links = graph_list(&index->base->graph.layers[level], row);
    near->count += index->coder.kernels->scan(
        &self->scratch.table, qg_blocks(index, level, row), links, index->layers[level].block_count,
        candidate_distance(node), bound, near->estimates + near->count, near->links + near->count);
}

/* The neighbour that seems nearest, if it seems nearer than the node; else the node. */
static uint32_t step_nearer(const explorer *self, unsigned level, uint32_t node) {
    neighbours near;
    near.count = 0;
    fetch_edges(self->index, level, node);
    candidate best = candidate_make(0, node);
    estimate(self, level, best, 0, &near);
    for (size_t i = 0; i < near.count; i++) {
        candidate next = candidate_make(near.estimates[i], near.links[i] - 1);
        best = next < best ? next : best;
    }
    return candidate_row(best);
}

/* On estimates alone. Their errors could lead in circles, so the steps are counted. */
static uint32_t descend(const explorer *self) {
    const graph *links = &self->index->base->graph;
    uint32_t here = links->entry;
    for (unsigned level = graph_height(links, here); level > 0; level--) {
        uint32_t before = NO_ROW;
        for (unsigned steps = 0; here != before && steps <= level; steps++) {
            before = here;
            here = step_nearer(self, level, here);
        }
    }
    return here;
}

static inline void queue_unseen(const walker *seen, bucket_queue *queue, neighbours *near) {
    size_t count = 0;
    for (size_t i = 0; i < near->count; i++) {
        uint32_t row = near->links[i] - 1;
        near->links[count] = row;
        near->estimates[count] = near->estimates[i];
        count += !walker_has_seen(seen, row);
    }
    for (size_t i = 0; i < count; i++) {
        bucket_queue_push(queue, near->estimates[i], near->links[i]);
    }
}

static inline void take_up(explorer *self, uint32_t node) {
    walker_visit(&self->walker, node);
    code_store_prefetch(&self->index->base->store, &self->walker.ranker.probe, &node, 1);
    fetch_edges(self->index, 0, node);
}

/* Takes up nodes from the queue until `end` have been seen. */
static inline void launch(explorer *self, bucket_queue *queue, size_t end, float bound) {
    walker *path = &self->walker;
    for (uint32_t node;
         path->seen_count < end && (node = bucket_queue_pop(queue, bound)) != NO_ROW;) {
        if (!walker_has_seen(path, node)) {
            take_up(self, node);
        }
    }
}

static inline float find_bound(const reach *limits, const beam *found) {
    if (found->count < larger(limits->k, limits->least_rank)) {
        return INFINITY;
    }
    float last = candidate_distance(found->items[limits->k - 1]);
    float bound = last + limits->slack * fabsf(last);
    float least =
        limits->least_rank ? candidate_distance(found->items[limits->least_rank - 1]) : bound;
    return bound > least ? bound : least;
}

/* Measures nodes that have arrived, and queues their neighbours. Returns the new bound. */
static inline float expand(explorer *self, bucket_queue *queue, const uint32_t *rows,
                           size_t count) {
    ranker *ranking = &self->walker.ranker;
    candidate nodes[MOST_BATCH];
    code_store_score(ranking->store, &ranking->probe, rows, count, NO_CANDIDATE, nodes);
    beam_merge(&ranking->beam, nodes, count);
    float bound = find_bound(&self->reach, &ranking->beam);
    neighbours near;
    near.count = 0;
    for (size_t i = 0; i < count; i++) {
        estimate(self, 0, nodes[i], bound, &near);
    }
    queue_unseen(&self->walker, queue, &near);
    return bound;
}

void explorer_walk(explorer *self) {
    const qg *index = self->index;
    walker *path = &self->walker;
    short_coder_tabulate(&index->coder, &self->scratch, &path->ranker.probe.vector);
    walker_forget(path);
    take_up(self, descend(self));
    if (index->base->void_node != NO_ROW) {
        take_up(self, index->base->void_node);
    }
    beam_reset(&path->ranker.beam, self->reach.width);
    bucket_queue queue = bucket_queue_start(&self->queue);
    float bound = INFINITY;
    for (size_t done = 0;;) {
        size_t arrived = path->seen_count;
        size_t batch = smaller(FIRST_BATCH + done / HOPS_PER_WIDENING, MOST_BATCH);
        launch(self, &queue, smaller(arrived + batch, self->reach.most_hops), bound);
        if (done == path->seen_count) {
            return;
        }
        bound = expand(self, &queue, path->trail + done, arrived - done);
        done = arrived;
    }
}
