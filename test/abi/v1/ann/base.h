/* Statuses, messages and ids, and the rules by which the ABI grows.
 *
 * Version 1 is frozen. It is for 64-bit Linux, and the platform's C calling convention. No field
 * moves, no constant changes, and no rule for a plugin gets stricter. Later releases only add.
 *
 * They may add fields at the end of a struct that starts with `size`, without implicit padding.
 * Whoever fills such a struct sets `size` to its sizeof, and leaves unused and reserved fields
 * zero. A host takes the fields past a plugin's `size` for zero, and ignores those past its own. A
 * plugin asks ANN_HAS_FIELD before it touches a host's field that is later than release 1.0.
 * Structs without `size` never change.
 *
 * They may add flags, metrics, elements, build modes and capabilities. A host ignores those that it
 * does not know, and uses only those that a plugin declares. So whatever changes the right answer
 * is something to declare, and never a field that an old plugin would overlook. */
#ifndef ANN_BASE_H
#define ANN_BASE_H

#include <stddef.h>
#include <stdint.h>

/* A failure ends the point at hand, and the index too, unless the call's own comment says more. A
 * host takes a status that it does not know for ANN_FAILED. */
typedef int32_t ann_status;
#define ANN_OK 0
#define ANN_FAILED 1
/* The plugin cannot do this by design. It is recorded, and is no failure: an index that is built
 * may be used further. */
#define ANN_UNSUPPORTED 2
#define ANN_OUT_OF_MEMORY 3

/* Owned by the caller. A call that does not return ANN_OK leaves the cause in it. Like all text in
 * the ABI, it ends with a zero byte, and is UTF-8 unless it is a path or was typed otherwise. */
typedef struct ann_message {
    char text[4096];
} ann_message;

/* The host chooses ids. They are distinct, never reused in one index, and lie in [0, 2^31). */
typedef int64_t ann_id;
#define ANN_NO_ID ((ann_id)-1)

/* Whether a growable struct, which may come from older headers, is long enough to have a field. */
#define ANN_HAS_FIELD(type, pointer, field)                                                        \
    ((pointer)->size >= offsetof(type, field) + sizeof(((type *)0)->field))

/* Static assertions, spelt so that C99 and every C++ take them. */
#define ANN_PIN_FIELD(type, field, offset)                                                         \
    typedef char type##_##field##_is_pinned[offsetof(type, field) == (offset) ? 1 : -1]
#define ANN_PIN_SIZE(type, bytes) typedef char type##_is_pinned[sizeof(type) == (bytes) ? 1 : -1]

ANN_PIN_SIZE(ann_message, 4096);

#endif
