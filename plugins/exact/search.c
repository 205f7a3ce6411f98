/* Measures every row that passes the filter. */
#include "exact/search.h"

#include <stdlib.h>

#include "exact/measure.h"
#include "exact/ranking.h"
#include "exact/sizes.h"

enum { MEASURED_AT_ONCE = 512 };

void workspace_free(workspace *space) {
    free(space->memory);
}

size_t search_chunk_size(const search_request *request) {
    return 1;
}

bool search_queries(const search_request *request, size_t begin, size_t end, workspace *space) {
    const row_store *store = request->store;
    ranking best = {.capacity = smaller(request->k, store->count)};
    if (space->capacity < best.capacity * sizeof(neighbour)) {
        free(space->memory);
        space->memory = malloc(best.capacity * sizeof(neighbour));
        space->capacity = space->memory ? best.capacity * sizeof(neighbour) : 0;
    }
    if (!(best.heap = (neighbour *)space->memory)) {
        return false;
    }
    measure_kernel measure = *ISA_SELECT(measure_rows, store->settings.instruction_set);
    ann_vectors query = ann_slice(request->queries, begin, 1);
    for (size_t slot = 0; slot < store->count;) {
        uint32_t slots[MEASURED_AT_ONCE];
        double distances[MEASURED_AT_ONCE];
        size_t count = 0;
        for (; slot < store->count && count < MEASURED_AT_ONCE; slot++) {
            slots[count] = (uint32_t)slot;
            count += store_passes(store, slot, request->filter);
        }
        measure(store, &query, slots, count, distances);
        for (size_t i = 0; i < count; i++) {
            ranking_offer(&best, (neighbour){distances[i], store->ids[slots[i]]});
        }
    }
    ranking_drain(&best, request->ids + begin * request->k);
    return true;
}
