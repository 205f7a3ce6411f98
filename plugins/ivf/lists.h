/* Lists of rows, each kept as blocks of short codes for the steps from its centre to its rows. */
#ifndef IVF_LISTS_H
#define IVF_LISTS_H

#include "common/archive.h"
#include "common/short_coder.h"

typedef struct {
    uint32_t first_block, block_capacity;
    uint32_t count; /* Of rows */
} extent;

/* Starts as all zero. */
typedef struct {
    size_t count;
    uint32_t first_centre; /* The row of the first list's centre. The others follow */
    float deviation;       /* Of a code's product with a typical query at distance 1 from its row */
    arena extents, blocks, labels;
    size_t block_count;
} lists;

/* Makes empty lists with room for sizes[i] + more[i] rows each. These two return false if memory is
 * short. */
bool lists_create(lists *self, const short_coder *coder, const uint32_t *sizes,
                  const uint32_t *more);
/* Makes room for one more row. It may move every list. */
bool lists_make_room(lists *self, const short_coder *coder, uint32_t list);
void lists_free(lists *self);
size_t lists_bytes(const lists *self, const short_coder *coder);
void lists_transfer(archive *file, lists *self);

/* There is room for the rows. Threads may append to different lists at once. */
void lists_append(lists *self, const short_coder *coder, const code_store *store, uint32_t list,
                  const uint32_t *rows, size_t count, short_scratch *scratch);
/* The list's last row takes that place, and is returned. */
uint32_t lists_remove(lists *self, const short_coder *coder, uint32_t list, size_t place);
/* Gives memory back, if most of it is unused and there is enough for a copy. */
void lists_tidy(lists *self, const short_coder *coder);

static inline extent *lists_extent(const lists *self, uint32_t list) {
    return (extent *)self->extents.data + list;
}

static inline uint8_t *lists_blocks(const lists *self, const short_coder *coder,
                                    const extent *list) {
    return (uint8_t *)self->blocks.data + list->first_block * short_block_bytes(coder);
}

static inline uint32_t *lists_rows(const lists *self, const extent *list) {
    return (uint32_t *)self->labels.data + (size_t)list->first_block * BLOCK_ROWS;
}

#endif
