/* The capability to write an index to files, and to read it back in place of `fit`. */
#ifndef ANN_CAPABILITY_SAVE_H
#define ANN_CAPABILITY_SAVE_H

#include "../vectors.h"

#define ANN_CAPABILITY_SAVE "save/1"

/* The files are read only by the same plugin binary, after a `create` with the same metric,
 * element, dimension, rows, columns, arguments and options, secrets aside. The host checks that
 * they are undamaged. `folder` is an absolute path, and another one in each call. */
typedef struct ann_save_v1 {
    uint32_t size;
    uint32_t reserved;
    /* Required. Writes plain files or folders into `folder`, which is empty. It comes after `fit`
     * and before any write, with no client open. It leaves the index as it was, even if it
     * fails. */
    ann_status (*save)(void *index, const char *folder, ann_message *error);
    /* Required. Takes the place of `fit`, and gets the same rows on the same terms. It returns when
     * the index is in memory as `fit` would have left it: the folder may then be removed. It must
     * not change the folder. */
    ann_status (*load)(void *index, const char *folder, const ann_rows *rows, ann_message *error);
} ann_save_v1;

ANN_PIN_FIELD(ann_save_v1, reserved, 4);
ANN_PIN_FIELD(ann_save_v1, save, 8);
ANN_PIN_FIELD(ann_save_v1, load, 16);

#endif
