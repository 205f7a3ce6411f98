/* Values as JSON. */
#ifndef ANNB_BASE_JSON_H
#define ANNB_BASE_JSON_H

#include "base/error.h"
#include "base/value.h"

typedef enum {
    ANNB_JSON_LINE,
    ANNB_JSON_INDENTED,
    /* Equal text for equal values: keys are sorted, and 1.0 is written as 1. */
    ANNB_JSON_CANONICAL,
} annb_json_style;

/* Numbers that are not finite become "nan", "inf" and "-inf". */
char *annb_json_write(const ann_value *value, annb_json_style style);
bool annb_json_read(const char *text, ann_value *value, GError **error);
bool annb_json_read_file(const char *path, ann_value *value, GError **error);

/* Short text for people: `M=16 ef=40` for a map, bare text for text. */
char *annb_json_label(const ann_value *value);

#endif
