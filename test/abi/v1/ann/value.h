/* The typed, read-only tree in which arguments and options arrive. */
#ifndef ANN_VALUE_H
#define ANN_VALUE_H

#include "base.h"

#define ANN_NULL 0U
#define ANN_BOOLEAN 1U /* as.integer is 0 or 1 */
#define ANN_INTEGER 2U
#define ANN_REAL 3U
#define ANN_TEXT 4U
#define ANN_LIST 5U
#define ANN_MAP 6U

/* There will be no other types. A map's keys are distinct. */
typedef struct ann_value {
    uint32_t type;
    uint32_t count;  /* Items of a list or map */
    const char *key; /* Set for the items of a map, else NULL */
    union {
        int64_t integer;
        double real;
        const char *text;
        const struct ann_value *items; /* May be NULL if there are none */
    } as;
} ann_value;

ANN_PIN_FIELD(ann_value, count, 4);
ANN_PIN_FIELD(ann_value, key, 8);
ANN_PIN_FIELD(ann_value, as, 16);
ANN_PIN_SIZE(ann_value, 24);

#endif
