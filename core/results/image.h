/* An HDF5 file that is laid out in memory, with a checksum on every header and array. */
#ifndef ANNB_RESULTS_IMAGE_H
#define ANNB_RESULTS_IMAGE_H

#include "base/hdf5.h"

typedef bool annb_image_fill(hid_t file, const void *context);

/* The bytes of a file that `fill` has filled, for g_free. For one thread at a time. */
void *annb_image_make(annb_image_fill *fill, const void *context, size_t *bytes, GError **error);

/* An array, of one dimension if `columns` is 0. */
bool annb_image_put_array(hid_t file, const char *name, hid_t type, uint64_t rows, uint64_t columns,
                          const void *data);
/* An attribute of fixed length. One of variable length lies in a heap that has no checksum, and
 * HDF5 can loop for ever in a damaged heap. */
bool annb_image_put_text(hid_t file, const char *name, const char *text);

#endif
