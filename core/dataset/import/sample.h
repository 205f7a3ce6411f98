/* The first records of a text table, cut in the dialect that suits them best. */
#ifndef ANNB_DATASET_IMPORT_SAMPLE_H
#define ANNB_DATASET_IMPORT_SAMPLE_H

#include "dataset/import/fields.h"

typedef struct {
    const char *path;
    annb_dialect dialect;
    GArray *rows;  /* Of annb_field_row; at least one */
    size_t width;  /* Of a typical row, without trailing separators */
    GError *fault; /* What cut the sample short, or NULL */
} annb_sample;

/* A separator or decimal mark that `asked` leaves 0 is found out. */
annb_sample *annb_sample_take(const char *path, const annb_dialect *asked, GError **error);
void annb_sample_free(annb_sample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annb_sample, annb_sample_free)

static inline const annb_field_row *annb_sample_row(const annb_sample *sample, size_t position) {
    return (const annb_field_row *)(void *)sample->rows->data + position;
}

/* The most frequent of some size_t, and the largest of those. It sorts them. */
size_t annb_sample_mode(GArray *sizes);

#endif
