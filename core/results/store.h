/* The results folder: RESULTS/DATASET/K/SERIES/LABEL.CURVE.IDENTITY.hdf5 or .h5.
 *
 * Any thread may call these. They use the fields `dataset`, `k`, `series`, `batch`, `curve` and
 * `identity`. */
#ifndef ANNB_RESULTS_STORE_H
#define ANNB_RESULTS_STORE_H

#include "results/record.h"

typedef struct annb_store annb_store;

annb_store *annb_store_new(const char *folder);
void annb_store_free(annb_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annb_store, annb_store_free)

/* Reads the record of this identity, unless there is none, or it failed or is damaged. */
bool annb_store_find(annb_store *store, const ann_value *header, const char *identity,
                     ann_value *fields);

/* Writes the record and sets its `file`. It replaces those of its identity, though a failure never
 * replaces a success. Other curves of its series are hidden from ann-benchmarks' tools. */
bool annb_store_save(annb_store *store, annb_record *record, GError **error);

#endif
