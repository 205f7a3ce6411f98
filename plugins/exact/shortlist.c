/* Collects the rows that survive the screen, and measures those that survive to the end. */
#include "exact/shortlist.h"

#include "common/sizes.h"
#include "exact/measure.h"

static size_t room_for(size_t k) {
    return 6 * k + 256;
}

size_t shortlist_bytes(size_t k) {
    return whole_lines(ceilings_room(k) * sizeof(float) + k * sizeof(neighbour) +
                       room_for(k) * sizeof(waiting_row));
}

shortlist shortlist_start(const row_store *store, ann_vectors query, size_t k, void *memory) {
    tighten_kernel tighten = *ISA_SELECT(ceilings_tighten, store->settings.instruction_set);
    neighbour *heap = (neighbour *)((float *)memory + ceilings_room(k));
    return (shortlist){
        .ceilings = {INFINITY, k, 0, ceilings_room(k), memory, tighten},
        .waiting = (waiting_row *)(heap + k),
        .room = room_for(k),
        .best = {.heap = heap, .capacity = k},
        .store = store,
        .query = query,
    };
}

static void rank(shortlist *list, uint32_t slot, double distance) {
    if (distance <= ranking_limit(&list->best)) {
        ranking_offer(&list->best, (neighbour){distance, *store_id(list->store, slot)});
    }
}

void shortlist_measure(shortlist *list, const uint32_t *slots, size_t count) {
    if (count == 0) {
        return;
    }
    measure_kernel measure = *ISA_SELECT(measure_rows, list->store->settings.instruction_set);
    double distances[MEASURED_AT_ONCE];
    measure(list->store, &list->query, slots, count, distances);
    for (size_t i = 0; i < count; i++) {
        rank(list, slots[i], distances[i]);
    }
}

static void rank_rows(shortlist *list, const waiting_row *rows, size_t count) {
    uint32_t unmeasured[MEASURED_AT_ONCE];
    size_t unmeasured_count = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(store_id(list->store, rows[i].slot));
    }
    for (size_t i = 0; i < count; i++) {
        if (rows[i].key.squares == NO_SQUARES) {
            unmeasured[unmeasured_count++] = rows[i].slot;
        } else {
            rank(list, rows[i].slot, sqrt(rows[i].key.squares));
        }
        if (unmeasured_count == MEASURED_AT_ONCE || i + 1 == count) {
            shortlist_measure(list, unmeasured, unmeasured_count);
            unmeasured_count = 0;
        }
    }
    float key = key_of(list->store->settings.metric, ranking_limit(&list->best), list->shift);
    list->ceilings.limit = key < list->ceilings.limit ? key : list->ceilings.limit;
}

/* Both move the rows that they choose to the front, and return how many those are. */
static size_t keep_possible(waiting_row *rows, size_t count, float limit) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        waiting_row row = rows[i];
        rows[kept] = row;
        kept += !(row.key.lower > limit);
    }
    return kept;
}

static size_t split_likely(waiting_row *rows, size_t count, float limit) {
    size_t likely = 0;
    for (size_t i = 0; i < count; i++) {
        waiting_row row = rows[i];
        rows[i] = rows[likely];
        rows[likely] = row;
        likely += row.key.upper <= limit;
    }
    return likely;
}

void shortlist_thin(shortlist *list, size_t most) {
    list->ceilings.tighten(&list->ceilings);
    size_t count = keep_possible(list->waiting, list->waiting_count, list->ceilings.limit);
    list->waiting_count = count > most ? 0 : count;
    if (count > most) {
        /* The distances of the rows that set the limit lower it by about half of a key's range. */
        size_t likely = split_likely(list->waiting, count, list->ceilings.limit);
        rank_rows(list, list->waiting, likely);
        waiting_row *others = list->waiting + likely;
        rank_rows(list, others, keep_possible(others, count - likely, list->ceilings.limit));
    }
}

void shortlist_finish(shortlist *list, ann_id *ids) {
    shortlist_thin(list, 0);
    ranking_drain(&list->best, ids);
}
