/* Each list is one run of blocks. One that is full moves to the end, with half as much room again.
 */
#include "ivf/lists.h"

#include "common/sizes.h"

static bool reserve(lists *self, const short_coder *coder, size_t block_count) {
    return arena_reserve(&self->blocks, block_count * short_block_bytes(coder)) &&
           arena_reserve(&self->labels, block_count * BLOCK_ROWS * sizeof(uint32_t));
}

bool lists_create(lists *self, const short_coder *coder, const uint32_t *sizes,
                  const uint32_t *more) {
    if (!arena_reserve(&self->extents, self->count * sizeof(extent))) {
        return false;
    }
    for (uint32_t list = 0; list < self->count; list++) {
        *lists_extent(self, list) =
            (extent){self->block_count, divide_up(sizes[list] + more[list], BLOCK_ROWS), 0};
        self->block_count += lists_extent(self, list)->block_capacity;
    }
    return reserve(self, coder, self->block_count);
}

/* To the end of `target`, which has room. */
static void move_list(lists *target, const lists *source, const short_coder *coder, extent *list,
                      size_t block_capacity) {
    extent moved = {target->block_count, block_capacity, list->count};
    memcpy(lists_blocks(target, coder, &moved), lists_blocks(source, coder, list),
           divide_up(list->count, BLOCK_ROWS) * short_block_bytes(coder));
    memcpy(lists_rows(target, &moved), lists_rows(source, list), list->count * sizeof(uint32_t));
    target->block_count += block_capacity;
    *list = moved;
}

bool lists_make_room(lists *self, const short_coder *coder, uint32_t list) {
    extent *full = lists_extent(self, list);
    if (full->count < full->block_capacity * BLOCK_ROWS) {
        return true;
    }
    size_t grown = full->block_capacity + full->block_capacity / 2 + 1,
           needed = self->block_count + grown;
    bool fits = needed * short_block_bytes(coder) <= self->blocks.bytes &&
                needed * BLOCK_ROWS * sizeof(uint32_t) <= self->labels.bytes;
    if (!fits && !reserve(self, coder, needed + needed / 4)) {
        return false;
    }
    move_list(self, self, coder, full, grown);
    return true;
}

static size_t roomy_capacity(const extent *list) {
    return list->count / BLOCK_ROWS + 1;
}

void lists_tidy(lists *self, const short_coder *coder) {
    size_t needed = 0;
    for (uint32_t list = 0; list < self->count; list++) {
        needed += roomy_capacity(lists_extent(self, list));
    }
    lists packed = {0};
    if (self->block_count > 2 * needed && reserve(&packed, coder, needed)) {
        for (uint32_t list = 0; list < self->count; list++) {
            move_list(&packed, self, coder, lists_extent(self, list),
                      roomy_capacity(lists_extent(self, list)));
        }
        lists old = {.blocks = self->blocks, .labels = self->labels};
        self->blocks = packed.blocks;
        self->labels = packed.labels;
        self->block_count = packed.block_count;
        packed = old;
    }
    lists_free(&packed);
}

void lists_free(lists *self) {
    arena_free(&self->extents);
    arena_free(&self->blocks);
    arena_free(&self->labels);
}

size_t lists_bytes(const lists *self, const short_coder *coder) {
    return self->count * sizeof(extent) +
           self->block_count * (short_block_bytes(coder) + BLOCK_ROWS * sizeof(uint32_t));
}

void lists_transfer(archive *file, lists *self) {
    ARCHIVE_VALUE(file, self->deviation);
    ARCHIVE_VALUE(file, self->block_count);
    archive_arena(file, &self->extents);
    archive_arena(file, &self->blocks);
    archive_arena(file, &self->labels);
}

static uint8_t *block_of(const lists *self, const short_coder *coder, const extent *list,
                         size_t place) {
    return lists_blocks(self, coder, list) + place / BLOCK_ROWS * short_block_bytes(coder);
}

/* `rows` are a centre and at most a block of rows. */
static void encode(const short_coder *coder, const code_store *store, const uint32_t *rows,
                   size_t count, short_scratch *scratch, uint8_t *block) {
    short_coder_project(coder, store, rows, 1 + count, scratch, scratch->projections);
    candidate lengths[BLOCK_ROWS];
    probe_set_start(&scratch->reader, store, rows[0]);
    code_store_score(store, &scratch->reader, rows + 1, count, NO_CANDIDATE, lengths);
    short_steps steps = {.start = scratch->projections, .count = count};
    for (size_t i = 0; i < count; i++) {
        steps.ends[i] = scratch->projections + (1 + i) * short_stride(coder);
        steps.squares[i] = candidate_distance(lengths[i]);
    }
    short_coder_encode(coder, scratch, &steps, block);
}

void lists_append(lists *self, const short_coder *coder, const code_store *store, uint32_t list,
                  const uint32_t *rows, size_t count, short_scratch *scratch) {
    extent *target = lists_extent(self, list);
    for (size_t done = 0; done < count;) {
        size_t place = target->count % BLOCK_ROWS,
               added = smaller(count - done, BLOCK_ROWS - place);
        uint32_t ends[1 + BLOCK_ROWS] = {self->first_centre + list};
        memcpy(ends + 1, rows + done, added * sizeof *rows);
        memcpy(lists_rows(self, target) + target->count, rows + done, added * sizeof *rows);
        uint8_t *block = block_of(self, coder, target, target->count);
        uint8_t fresh[(1 + MOST_CODE_LINES) * CACHE_LINE];
        encode(coder, store, ends, added, scratch, place == 0 ? block : fresh);
        for (size_t i = 0; place > 0 && i < added; i++) {
            short_coder_copy(coder, block, place + i, fresh, i);
        }
        target->count += added;
        done += added;
    }
}

uint32_t lists_remove(lists *self, const short_coder *coder, uint32_t list, size_t place) {
    extent *source = lists_extent(self, list);
    uint32_t *rows = lists_rows(self, source);
    size_t last = --source->count;
    rows[place] = rows[last];
    uint8_t *last_block = block_of(self, coder, source, last);
    short_coder_copy(coder, block_of(self, coder, source, place), place % BLOCK_ROWS, last_block,
                     last % BLOCK_ROWS);
    short_block_erase(last_block, last % BLOCK_ROWS);
    return rows[last];
}
