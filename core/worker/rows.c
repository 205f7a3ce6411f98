/* Maps rows with their ids and columns, and takes them away again. */
#include "worker/rows.h"

bool annb_lent_rows_map(annb_lent_rows *rows, const annb_message *command, uint32_t column_count) {
    rows->column_count = column_count;
    return column_count <= ANNB_MOST_COLUMNS &&
           annb_message_map_matrix(command, "rows", &rows->matrix) &&
           annb_message_map_buffer(command, "ids", false, &rows->ids) &&
           annb_message_map_buffer(command, "columns", false, &rows->columns);
}

ann_rows annb_lent_rows_view(annb_lent_rows *rows, uint64_t first, uint64_t count) {
    rows->view_vectors = ann_slice(&rows->matrix.vectors, first, count);
    const int64_t *columns = rows->columns.data;
    for (uint32_t i = 0; i < rows->column_count; i++) {
        rows->view_columns[i] = columns + i * rows->matrix.vectors.count + first;
    }
    return (ann_rows){
        .size = sizeof(ann_rows),
        .column_count = rows->column_count,
        .vectors = &rows->view_vectors,
        .ids = (const ann_id *)rows->ids.data + first,
        .columns = rows->view_columns,
    };
}

void annb_lent_rows_revoke(annb_lent_rows *rows) {
    annb_buffer_revoke(&rows->matrix.data);
    annb_buffer_revoke(&rows->matrix.offsets);
    annb_buffer_revoke(&rows->ids);
    annb_buffer_revoke(&rows->columns);
}
