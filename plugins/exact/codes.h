/* The byte codes of a store's rows, slot for slot, for the metrics that can be screened. */
#ifndef EXACT_CODES_H
#define EXACT_CODES_H

#include "common/arena.h"
#include "common/byte_matrix.h"
#include "exact/bound.h"

/* Follows the bytes of each panel. */
typedef struct {
    float scale[BYTE_PANEL_ROWS], size[BYTE_PANEL_ROWS], error[BYTE_PANEL_ROWS];
    int32_t squares[BYTE_PANEL_ROWS];
    bool is_whole[BYTE_PANEL_ROWS];
} panel_terms;

/* Starts as zeros. The first rows fix the encodings. */
typedef struct {
    encoding of_rows, of_queries;
    double *centres; /* That of the rows, and then the origin */
    size_t steps;
    arena panels;
} code_table;

static inline bool codes_apply(const exact_settings *settings) {
    return settings->metric & (ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP);
}

void codes_free(code_table *codes);
uint64_t codes_memory(const code_table *codes);

/* Encodes the vectors into the slots from `first` on. Returns false if memory runs out. */
bool codes_write(code_table *codes, const exact_settings *settings, size_t first,
                 const ann_vectors *vectors);
void codes_move(code_table *codes, size_t target, size_t source);

/* With the centre of the rows. */
double codes_centre_product(const code_table *codes, const double *values);

/* Buffers lie in memory of this size, aligned for doubles. */
size_t codes_buffer_bytes(const code_table *codes);
encode_buffers codes_place_buffers(const code_table *codes, void *memory);

static inline size_t codes_panel_bytes(const code_table *codes) {
    return byte_panel_bytes(codes->steps) + sizeof(panel_terms);
}

/* These two give the panel that holds a slot. */
static inline uint8_t *codes_panel(const code_table *codes, size_t slot) {
    return (uint8_t *)codes->panels.data + slot / BYTE_PANEL_ROWS * codes_panel_bytes(codes);
}

static inline panel_terms *codes_terms(const code_table *codes, size_t slot) {
    return (panel_terms *)(codes_panel(codes, slot) + byte_panel_bytes(codes->steps));
}

static inline code_summary panel_summary(const panel_terms *terms, size_t row) {
    return (code_summary){terms->scale[row], terms->error[row], terms->squares[row],
                          terms->is_whole[row]};
}

#endif
