/* The results folder: RESULTS/DATASET/K/SERIES/LABEL.CURVE.IDENTITY.hdf5 or .h5.
 *
 * Any thread may call these. They use the fields `dataset`, `k`, `series`, `batch`, `curve` and
 * `identity`. Of a series, ann-benchmarks' tools see only one curve: that last saved, or
 * else that first found. */
#ifndef ANNB_RESULTS_STORE_H
#define ANNB_RESULTS_STORE_H

#include "results/record.h"

typedef struct annb_store annb_store;

annb_store *annb_store_new(const char *folder);
/* For one of many writers at a time. It touches no other's file, and all its own end in .h5. */
annb_store *annb_store_new_shared(const char *folder);
/* Has folders listed anew, since others have written to them. */
void annb_store_forget(annb_store *store);
void annb_store_free(annb_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annb_store, annb_store_free)

/* Reads the last outcome of this identity, unless it or its manifest is missing or damaged. */
bool annb_store_find(annb_store *store, const ann_value *header, const char *identity,
                     ann_value *fields);

/* Writes the record and sets its `file`. It replaces those of its identity, though only a
 * success replaces a success. */
bool annb_store_save(annb_store *store, annb_record *record, GError **error);

#endif
