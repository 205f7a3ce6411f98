/* The rows that a command lends to the plugin. */
#ifndef ANNB_WORKER_ROWS_H
#define ANNB_WORKER_ROWS_H

#include "protocol/message.h"

enum { ANNB_MOST_COLUMNS = 8 };

typedef struct {
    annb_matrix matrix;
    annb_buffer ids, columns; /* One whole column after the other */
    uint32_t column_count;
    /* What the last view points to. */
    ann_vectors view_vectors;
    const int64_t *view_columns[ANNB_MOST_COLUMNS];
} annb_lent_rows;

#define annb_auto_lent_rows __attribute__((cleanup(annb_lent_rows_revoke))) annb_lent_rows

bool annb_lent_rows_map(annb_lent_rows *rows, const annb_message *command, uint32_t column_count);
ann_rows annb_lent_rows_view(annb_lent_rows *rows, uint64_t first, uint64_t count);
/* A plugin that kept a pointer into them will fault, and not search rows that it never paid for. */
void annb_lent_rows_revoke(annb_lent_rows *rows);

#endif
