/* Statuses, messages and ids: what every other header of the ABI uses. */
#ifndef ANN_BASE_H
#define ANN_BASE_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t ann_status;
#define ANN_OK 0
#define ANN_FAILED 1
/* The plugin cannot do this by design. It is recorded, and is no failure. */
#define ANN_UNSUPPORTED 2
#define ANN_OUT_OF_MEMORY 3

/* Owned by the caller. A call that does not return ANN_OK leaves the cause in it, as UTF-8. */
typedef struct ann_message {
    char text[4096];
} ann_message;

/* The host chooses ids. They are distinct, never reused, and lie in [0, 2^31). */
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
