/* Takes a chunk of queries through the rows, a block at a time so that the block stays in cache.
 *
 * Numbers are screened by their codes, and the survivors go to each query's shortlist. Bits and
 * sets are cheap enough to measure outright. */
#include "exact/search.h"

#include "common/sizes.h"
#include "exact/screen.h"
#include "exact/shortlist.h"

enum { BLOCK_BYTES = 256 << 10, WORKSPACE_BYTES = 32 << 20, MOST_QUERIES = 480 };

/* The arrays have an entry for each query, and lie in the workspace. */
typedef struct {
    const row_store *store;
    const ann_filter *filter;
    size_t count;
    shortlist *lists;
    code_summary *summaries;
    row_test *tests;
    int32_t *packed;
    char *list_memory, *buffer_memory;
} chunk;

static size_t depth_of(const search_request *request) {
    return smaller(request->k, request->store->count);
}

static void *carve(char *memory, size_t *used, size_t bytes) {
    size_t start = *used;
    *used += whole_lines(bytes);
    return memory ? memory + start : NULL;
}

/* Returns the bytes that the arrays take. With `memory` NULL, that is all that it is good for. */
static size_t lay_out(chunk *work, size_t depth, char *memory) {
    const code_table *codes = &work->store->codes;
    size_t used = 0, words = work->count * byte_query_words(codes->steps);
    work->lists = carve(memory, &used, work->count * sizeof *work->lists);
    work->summaries = carve(memory, &used, work->count * sizeof *work->summaries);
    work->tests = carve(memory, &used, work->count * sizeof *work->tests);
    work->packed = carve(memory, &used, words * sizeof *work->packed);
    work->list_memory = carve(memory, &used, work->count * shortlist_bytes(depth));
    work->buffer_memory = carve(memory, &used, codes_buffer_bytes(codes));
    return used;
}

size_t search_chunk_size(const search_request *request) {
    chunk one = {.store = request->store, .count = 1};
    size_t fitting = WORKSPACE_BYTES / lay_out(&one, depth_of(request), NULL);
    size_t most = smaller(MOST_QUERIES, larger(fitting, 1));
    /* Every thread gets the same number of chunks. */
    size_t threads = request->store->settings.batch_threads, count = request->queries->count;
    size_t size = divide_up(count, round_up(divide_up(count, most), threads));
    return size > BYTE_QUERY_GROUP ? round_up(size, BYTE_QUERY_GROUP) : size;
}

static void encode_queries(const chunk *work) {
    const code_table *codes = &work->store->codes;
    isa set = work->store->settings.instruction_set;
    encode_buffers buffers = codes_place_buffers(codes, work->buffer_memory);
    for (size_t i = 0; i < work->count; i++) {
        const void *query = work->lists[i].query.data;
        int32_t *packed = work->packed + i * byte_query_words(codes->steps);
        work->summaries[i] = ISA_SELECT(encoder, set)->encode(&codes->of_queries, query, &buffers);
        ISA_SELECT(byte_matrix, set)->pack_query(buffers.bytes, codes->steps, packed);
        work->lists[i].shift = codes_centre_product(codes, buffers.values);
        work->tests[i] = bound_test(codes->of_queries.metric, work->summaries[i], INFINITY);
    }
}

/* The slots of a panel that hold a row which passes the filter, among those of `rows`. */
static uint64_t eligible(const chunk *work, size_t first_slot, uint64_t rows) {
    size_t filled = work->store->count - first_slot;
    rows &= filled < BYTE_PANEL_ROWS ? ((uint64_t)1 << filled) - 1 : UINT64_MAX;
    for (uint64_t rest = work->filter ? rows : 0; rest; rest &= rest - 1) {
        size_t row = (size_t)__builtin_ctzll(rest);
        rows ^= (uint64_t)!store_passes(work->store, first_slot + row, work->filter) << row;
    }
    return rows;
}

static void take_survivors(const chunk *work, size_t query, size_t first_slot, uint64_t survivors,
                           const int32_t *dots) {
    uint32_t metric = work->store->settings.metric;
    const panel_terms *terms = codes_terms(&work->store->codes, first_slot);
    shortlist *list = &work->lists[query];
    code_summary summary = work->summaries[query];
    float old_limit = list->ceilings.limit;
    for (; survivors; survivors &= survivors - 1) {
        size_t row = (size_t)__builtin_ctzll(survivors);
        key_range key = bound_key(metric, summary, panel_summary(terms, row), dots[row]);
        shortlist_add(list, (uint32_t)(first_slot + row), key);
    }
    if (list->ceilings.limit < old_limit) {
        work->tests[query] = bound_test(metric, summary, list->ceilings.limit);
    }
}

/* Screens one panel for the group of queries that starts at `first`. */
static void screen_group(const chunk *work, size_t first, size_t slot) {
    const code_table *codes = &work->store->codes;
    isa set = work->store->settings.instruction_set;
    size_t count = smaller(BYTE_QUERY_GROUP, work->count - first);
    const int32_t *packed = work->packed + first * byte_query_words(codes->steps);
    _Alignas(CACHE_LINE) int32_t dots[BYTE_QUERY_GROUP][BYTE_PANEL_ROWS];
    uint64_t survivors[BYTE_QUERY_GROUP];
    ISA_SELECT(byte_matrix, set)
        ->multiply(codes_panel(codes, slot), codes->steps, packed, count, dots);
    screen_kernel screen = *ISA_SELECT(screen_panel, set);
    uint32_t found = screen(codes_terms(codes, slot), dots, work->tests + first, count, survivors);
    for (; found; found &= found - 1) {
        size_t i = (size_t)__builtin_ctz(found);
        take_survivors(work, first + i, slot, eligible(work, slot, survivors[i]), dots[i]);
    }
}

static void screen_all(const chunk *work) {
    const row_store *store = work->store;
    size_t block = divide_up(BLOCK_BYTES, codes_panel_bytes(&store->codes)) * BYTE_PANEL_ROWS;
    encode_queries(work);
    for (size_t start = 0; start < store->count; start += block) {
        size_t end = smaller(start + block, store->count);
        for (size_t first = 0; first < work->count; first += BYTE_QUERY_GROUP) {
            for (size_t slot = start; slot < end; slot += BYTE_PANEL_ROWS) {
                screen_group(work, first, slot);
            }
        }
    }
}

static void measure_all(const chunk *work) {
    for (size_t slot = 0; slot < work->store->count;) {
        uint32_t slots[MEASURED_AT_ONCE];
        size_t count = 0;
        for (; slot < work->store->count && count < MEASURED_AT_ONCE; slot++) {
            slots[count] = (uint32_t)slot;
            count += store_passes(work->store, slot, work->filter);
        }
        for (size_t i = 0; i < work->count; i++) {
            shortlist_measure(&work->lists[i], slots, count);
        }
    }
}

bool search_queries(const search_request *request, size_t begin, size_t end, arena *workspace) {
    chunk work = {.store = request->store, .filter = request->filter, .count = end - begin};
    size_t depth = depth_of(request);
    if (!arena_reserve(workspace, lay_out(&work, depth, NULL))) {
        return false;
    }
    lay_out(&work, depth, workspace->data);
    for (size_t i = 0; i < work.count; i++) {
        work.lists[i] = shortlist_start(work.store, ann_slice(request->queries, begin + i, 1),
                                        depth, work.list_memory + i * shortlist_bytes(depth));
    }
    if (codes_apply(&work.store->settings)) {
        screen_all(&work);
    } else {
        measure_all(&work);
    }
    for (size_t i = 0; i < work.count; i++) {
        shortlist_finish(&work.lists[i], request->ids + (begin + i) * request->k);
    }
    return true;
}
