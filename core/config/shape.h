/* Checks that a part of a config has only the keys, and the types of values, that it may have. */
#ifndef ANNB_CONFIG_SHAPE_H
#define ANNB_CONFIG_SHAPE_H

#include "config/yaml.h"

enum {
    ANNB_TEXT = 1U << ANN_TEXT,
    ANNB_TRUTH = 1U << ANN_BOOLEAN,
    ANNB_INTEGER = 1U << ANN_INTEGER,
    ANNB_NUMBER = 1U << ANN_INTEGER | 1U << ANN_REAL,
    ANNB_LIST = 1U << ANN_LIST,
    ANNB_MAP = 1U << ANN_MAP,
    ANNB_NOTHING = 1U << ANN_NULL,
};

/* An array of these ends with a NULL name. */
typedef struct {
    const char *name;
    unsigned types;
} annb_key_rule;

/* In any letter case; NULL if there is none. */
const annb_key_rule *annb_shape_find(const annb_key_rule *rules, const char *key);

/* Also puts the keys in lower case. `kind` is what a key is called in messages. */
bool annb_shape_check(const annb_yaml *file, const ann_value *map, const annb_key_rule *rules,
                      const char *kind, GError **error);

/* Sets an error that begins with the node's file and line, and is false. */
bool annb_shape_refuse(const annb_yaml *file, const ann_value *node, GError **error,
                       const char *format, ...) G_GNUC_PRINTF(4, 5);

#endif
