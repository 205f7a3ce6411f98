/* Inserts nodes as the paper does, and mends the graph around those that leave. */
#include "common/hnsw/linker.h"

#include <stdlib.h>

#include "common/parallel.h"
#include "common/sizes.h"

enum {
    ROWS_PER_CHUNK = 16,
    ROWS_PER_REPORT = 1024,
    LISTS_PER_CHUNK = 1024,
    LEADING_LINKS = 16, /* Whose own links are enough to fill a list from */
    TELLING_PLACE = 4,  /* Fewer near copies than this may be linked in any order */
    TELLING_RATIO = 10, /* Of that neighbour's distance to its margin */
};

static size_t build_width(const hnsw *index) {
    return index->build_width;
}

static size_t pool_capacity(const hnsw *index) {
    size_t for_mending = 4 * (size_t)index->graph.layers[0].degree;
    return larger(build_width(index), for_mending);
}

static bool linker_init(linker *self, hnsw *index) {
    size_t capacity = pool_capacity(index);
    *self = (linker){
        .index = index,
        .pool = malloc(capacity * sizeof *self->pool),
        .pool_rows = malloc(capacity * sizeof *self->pool_rows),
        .scores = malloc(capacity * sizeof *self->scores),
    };
    return walker_init(&self->walker, index) && walker_reserve(&self->walker, capacity, 1) &&
           probe_allocate(&self->rival, &index->store) && self->pool && self->pool_rows &&
           self->scores;
}

linker *linkers_create(hnsw *index) {
    size_t threads = index->settings.threads;
    linker *all = lines_allocate(threads, sizeof *all);
    bool complete = true;
    for (size_t thread = 0; all && thread < threads; thread++) {
        complete &= linker_init(&all[thread], index);
    }
    if (!complete) {
        linkers_destroy(all);
        return NULL;
    }
    return all;
}

void linkers_destroy(linker *all) {
    for (size_t thread = 0; thread < all->index->settings.threads; thread++) {
        walker_free(&all[thread].walker);
        probe_free(&all[thread].rival);
        free(all[thread].pool);
        free(all[thread].pool_rows);
        free(all[thread].scores);
    }
    free(all);
}

/* Whether codes are too coarse to tell the probe's nearest neighbours apart. */
static bool is_blurred(const walker *self) {
    const beam *found = &self->ranker.beam;
    if (self->ranker.probe.is_precise || found->count == 0) {
        return false;
    }
    if (self->index->settings.metric == ANN_IP) {
        return ranker_is_blurred(&self->ranker, 0); /* A product has no zero to be near to */
    }
    candidate near = found->items[found->count > TELLING_PLACE ? TELLING_PLACE : found->count - 1];
    return TELLING_RATIO * code_store_margin(&self->index->store, &self->ranker.probe, near) >
           candidate_distance(near);
}

static void fill_pool(linker *self) {
    const beam *found = &self->walker.ranker.beam;
    for (size_t i = 0; i < found->count; i++) {
        self->pool[i] = found->items[i];
        self->pool_rows[i] = candidate_row(found->items[i]);
    }
    self->pool_count = found->count;
}

/* Fills the pool with the nearest of the `count` rows in the walker's emptied trail. */
static void pool_trail(linker *self, uint32_t node, size_t count) {
    walker *scanner = &self->walker;
    size_t capacity = pool_capacity(self->index);
    bool is_precise = false;
    do {
        probe_set_row(&scanner->ranker.probe, &self->index->store, node, is_precise);
        beam_reset(&scanner->ranker.beam, count < capacity ? count + 1 : capacity);
        ranker_score(&scanner->ranker, scanner->trail, count, false);
    } while ((is_precise = is_blurred(scanner)));
    fill_pool(self);
}

/* Drops from the pool, from `first` on, what lies nearer to the link than to the pool's node. */
static void drop_covered(linker *self, uint32_t link, size_t first) {
    const code_store *store = &self->index->store;
    size_t count = self->pool_count - first;
    probe_set_row(&self->rival, store, link, self->walker.ranker.probe.is_precise);
    code_store_score(store, &self->rival, self->pool_rows + first, count, NO_CANDIDATE,
                     self->scores);
    size_t kept = first;
    for (size_t i = 0; i < count; i++) {
        candidate next = self->pool[first + i];
        self->pool[kept] = next;
        self->pool_rows[kept] = candidate_row(next);
        kept += candidate_distance(self->scores[i]) >= candidate_distance(next);
    }
    self->pool_count = kept;
}

/* The paper's heuristic. For ip, where probes are directions, it comes to comparing angles, so
 * that one long row does not cover all others. Returns how many links it left at the head of
 * `pool_rows`. */
static size_t choose(linker *self, size_t most) {
    for (size_t chosen = 1; chosen < most && chosen < self->pool_count; chosen++) {
        drop_covered(self, self->pool_rows[chosen - 1], chosen);
    }
    return smaller(self->pool_count, most);
}

static bool contains(const uint32_t *rows, size_t count, uint32_t row) {
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= rows[i] == row;
    }
    return found;
}

static void add_link(linker *self, const graph_layer *layer, uint32_t from, uint32_t to) {
    pthread_mutex_t *lock = graph_lock(&self->index->graph, from);
    walker_forget(&self->walker);
    uint32_t *links = self->walker.trail;
    pthread_mutex_lock(lock);
    size_t count = graph_read(layer, from, links);
    if (!contains(links, count, to)) {
        links[count++] = to;
    }
    if (count > layer->degree) {
        pool_trail(self, from, count);
        count = choose(self, layer->degree);
        links = self->pool_rows;
    }
    graph_write(layer, from, links, count);
    pthread_mutex_unlock(lock);
}

/* Writes the node's own lists, which in the bottom layer may take 2M links at once where the paper
 * allows M. Returns false if that must be done again, on points. */
static bool link_outwards(linker *self, uint32_t node, uint32_t entry, unsigned top) {
    walker *finder = &self->walker;
    walker_descend(finder, entry, top, build_width(self->index));
    for (unsigned level = top + 1; level-- > 0;) {
        walker_walk(finder, level, build_width(self->index));
        if (is_blurred(finder)) {
            return false;
        }
        fill_pool(self);
        const graph_layer *layer = &self->index->graph.layers[level];
        graph_write(layer, node, self->pool_rows, choose(self, layer->degree));
    }
    return true;
}

/* Nothing leads to a node until all its lists are written, so no other thread meets it half done.
 */
static void add_node(linker *self, uint32_t node) {
    graph *links = &self->index->graph;
    uint32_t entry = links->entry;
    unsigned height = graph_height(links, node);
    unsigned top = height < graph_height(links, entry) ? height : graph_height(links, entry);
    probe_set_row(&self->walker.ranker.probe, &self->index->store, node, false);
    if (!link_outwards(self, node, entry, top)) {
        probe_set_row(&self->walker.ranker.probe, &self->index->store, node, true);
        link_outwards(self, node, entry, top);
    }
    for (unsigned level = 0; level <= top; level++) {
        uint32_t neighbours[MOST_LINKS];
        size_t count = graph_read(&links->layers[level], node, neighbours);
        for (size_t i = 0; i < count; i++) {
            add_link(self, &links->layers[level], neighbours[i], node);
        }
    }
    graph_offer_entry(links, node);
}

typedef struct {
    linker *all;
    const uint32_t *rows;
    size_t count;
    bool reports_progress;
} addition;

static void add_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const addition *work = context;
    linker *self = &work->all[thread];
    for (size_t i = begin; i < end; i++) {
        add_node(self, work->rows[i]);
    }
    if (work->reports_progress && (begin % ROWS_PER_REPORT == 0 || end == work->count)) {
        self->index->settings.progress(end, work->count);
    }
}

void linkers_add(linker *all, const uint32_t *rows, size_t count, bool reports_progress) {
    graph *links = &all->index->graph;
    if (count > 0 && links->entry == NO_ROW) {
        graph_offer_entry(links, *rows++);
        count--;
    }
    addition work = {all, rows, count, reports_progress};
    parallel_for(all->index->settings.threads, count, ROWS_PER_CHUNK, add_chunk, &work);
}

static bool is_doomed(const hnsw *index, uint32_t row) {
    return note_of(index, row)->role == ROW_DOOMED;
}

/* Pools the nodes that the links lead on to, or only the doomed links, but not the links. */
static void pool_beyond(linker *self, const graph_layer *layer, uint32_t node,
                        const uint32_t *links, size_t count, bool of_doomed) {
    walker *finder = &self->walker;
    walker_forget(finder);
    walker_visit(finder, node);
    for (size_t i = 0; i < count; i++) {
        walker_visit(finder, links[i]);
        prefetch_lines(graph_list(layer, links[i]), layer->list_bytes);
    }
    size_t known = finder->seen_count;
    for (size_t i = 0; i < count; i++) {
        uint32_t beyond[MOST_LINKS];
        bool leads_on = of_doomed ? is_doomed(self->index, links[i]) : i < LEADING_LINKS;
        size_t more = leads_on ? graph_read(layer, links[i], beyond) : 0;
        for (size_t j = 0; j < more; j++) {
            if (!of_doomed || !is_doomed(self->index, beyond[j])) {
                walker_visit(finder, beyond[j]);
            }
        }
    }
    size_t found = finder->seen_count - known;
    walker_forget(finder);
    memmove(finder->trail, finder->trail + known, found * sizeof *finder->trail);
    pool_trail(self, node, found);
}

/* Appends links from the pool until there are `wanted`: first those that no other covers, then the
 * nearest, or churn would thin the graph out. Returns the new count. */
static size_t refill(linker *self, uint32_t *links, size_t count, size_t wanted) {
    uint32_t nearest[MOST_LINKS];
    size_t spare = smaller(self->pool_count, wanted - count);
    memcpy(nearest, self->pool_rows, spare * sizeof *nearest);
    for (size_t i = 0; i < count && self->pool_count > 0; i++) {
        drop_covered(self, links[i], 0);
    }
    size_t chosen = choose(self, wanted - count);
    memcpy(links + count, self->pool_rows, chosen * sizeof *links);
    count += chosen;
    for (size_t i = 0; i < spare && count < wanted; i++) {
        links[count] = nearest[i];
        count += !contains(links, count, nearest[i]);
    }
    return count;
}

static void bypass(linker *self, const graph_layer *layer, uint32_t node) {
    uint32_t old[MOST_LINKS], links[MOST_LINKS];
    size_t count = graph_read(layer, node, old);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        links[kept] = old[i];
        kept += !is_doomed(self->index, old[i]);
    }
    if (kept < count) {
        pool_beyond(self, layer, node, old, count, true);
        graph_write(layer, node, links, refill(self, links, kept, count));
    }
}

static void fill_up(linker *self, const graph_layer *layer, uint32_t node) {
    uint32_t links[MOST_LINKS];
    size_t count = graph_read(layer, node, links);
    if (count < layer->degree) {
        pool_beyond(self, layer, node, links, count, false);
        graph_write(layer, node, links, refill(self, links, count, layer->degree));
    }
}

typedef struct {
    linker *all;
    void (*mend)(linker *self, const graph_layer *layer, uint32_t node);
} mending;

static void mend_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    const mending *work = context;
    linker *self = &work->all[thread];
    const graph *links = &self->index->graph;
    for (uint32_t row = begin; row < end; row++) {
        unsigned layers =
            note_of(self->index, row)->role == ROW_NODE ? graph_height(links, row) + 1 : 0;
        for (unsigned level = 0; level < layers; level++) {
            work->mend(self, &links->layers[level], row);
        }
    }
}

static void mend_all(mending work) {
    const hnsw *index = work.all->index;
    parallel_for(index->settings.threads, index->roster.row_count, LISTS_PER_CHUNK, mend_chunk,
                 &work);
}

void linkers_bypass_doomed(linker *all) {
    mend_all((mending){all, bypass});
}

void linkers_fill_up(linker *all) {
    mend_all((mending){all, fill_up});
}

static bool has_room(const graph_layer *layer, uint32_t node) {
    return graph_follow(graph_list(layer, node) + layer->degree - 1) == NO_ROW;
}

/* The nearest node with room for a link, or NO_ROW. A walk in the bottom layer alone finds only
 * nodes that the entry reaches. */
static uint32_t find_host(linker *self, uint32_t node) {
    const graph *links = &self->index->graph;
    walker *finder = &self->walker;
    bool is_precise = false;
    do {
        probe_set_row(&finder->ranker.probe, &self->index->store, node, is_precise);
        walker_descend(finder, links->entry, MOST_LAYERS, build_width(self->index));
        walker_walk(finder, 0, build_width(self->index));
    } while ((is_precise = is_blurred(finder)));
    for (size_t place = 0; place < finder->ranker.beam.count; place++) {
        uint32_t near = candidate_row(finder->ranker.beam.items[place]);
        if (has_room(&links->layers[0], near)) {
            return near;
        }
    }
    return NO_ROW;
}

/* Where all near nodes are full, a far one is better than none. */
static void rescue(linker *self, uint32_t node, const uint32_t *reached, size_t count) {
    const graph_layer *layer = &self->index->graph.layers[0];
    uint32_t host = find_host(self, node);
    for (size_t place = count; host == NO_ROW && place-- > 0;) {
        host = has_room(layer, reached[place]) ? reached[place] : NO_ROW;
    }
    if (host != NO_ROW) {
        add_link(self, layer, host, node);
    }
}

void linkers_rescue(linker *all) {
    const hnsw *index = all->index;
    walker reached;
    if (walker_init(&reached, index) && walker_reserve(&reached, 1, 1) &&
        index->graph.entry != NO_ROW) {
        walker_flood(&reached, index->graph.entry);
        for (uint32_t row = 0; row < index->roster.row_count; row++) {
            size_t count = reached.seen_count;
            if (note_of(index, row)->role == ROW_NODE && walker_flood(&reached, row)) {
                rescue(all, row, reached.trail, count);
            }
        }
    }
    walker_free(&reached);
}
