/* An HDF5 file that is put together from arrays of unknown length. */
#ifndef ANNB_DATASET_FILE_ASSEMBLY_H
#define ANNB_DATASET_FILE_ASSEMBLY_H

#include "base/draft.h"
#include "base/hdf5.h"

typedef struct annb_assembly annb_assembly;

/* The draft must be empty, and outlive the assembly. */
annb_assembly *annb_assembly_new(annb_draft *draft, GError **error);
void annb_assembly_free(annb_assembly *assembly);

/* Starts an array unless there is one of that name, which may be "group/name". It has one axis if
 * `columns` is 0. The first array is never copied, so it should be the largest. */
bool annb_assembly_declare(annb_assembly *assembly, const char *name, hid_t type, uint64_t columns,
                           GError **error);
bool annb_assembly_append(annb_assembly *assembly, const char *name, const void *bytes,
                          size_t count, GError **error);

/* Makes the draft a valid file, with these attributes and every array that was declared since the
 * last call. Those arrays can grow no further. Nothing else may have the file open in HDF5. */
bool annb_assembly_settle(annb_assembly *assembly, const ann_value *attributes, GError **error);

#endif
