/* The vectors of an HDF5 dataset, in the form that the ABI promises to plugins. */
#ifndef ANNB_DATASET_FILE_DECODE_H
#define ANNB_DATASET_FILE_DECODE_H

#include "dataset/file/source.h"

/* Maps the array where it lies in that form already, and else a copy. The file's `hash` is the key
 * to the cache. It is NULL for a file that this process is writing: nothing is cached then, and
 * mapped numbers are not checked again. */
bool annb_decode_dense(const annb_source *source, const annb_source_part *part,
                       const annb_hash *hash, annb_matrix *matrix, GError **error);

/* The matrix's dimension is one more than its largest item. */
bool annb_decode_sets(const annb_source_part *part, const annb_hash *hash, annb_matrix *matrix,
                      GError **error);

#endif
