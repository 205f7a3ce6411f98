/* Builds and owns trees of the ABI's values. Arguments, messages and records are all such trees.
 *
 * A value is passed by copy, and the receiver of a copy owns it. Like GLib, which the worker may
 * not link, this aborts when memory runs out. */
#ifndef ANNB_BASE_VALUE_H
#define ANNB_BASE_VALUE_H

#include <ann/sdk.h>
#include <stdbool.h>

/* Declares a value that is cleared when it goes out of scope. */
#define annb_auto_value __attribute__((cleanup(annb_value_clear))) ann_value

/* Visits the items of a list or map; NULL and scalars have none. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a name is declared */
#define ANNB_EACH(item, container)                                                                 \
    for (const ann_value *item##_all = (container), *item = annb_value_at(item##_all, 0); item;    \
         item = annb_value_at(item##_all, (size_t)(item - item##_all->as.items) + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline ann_value annb_value_null(void) {
    return (ann_value){.type = ANN_NULL};
}

static inline ann_value annb_value_boolean(bool truth) {
    return (ann_value){.type = ANN_BOOLEAN, .as.integer = truth};
}

static inline ann_value annb_value_integer(int64_t number) {
    return (ann_value){.type = ANN_INTEGER, .as.integer = number};
}

static inline ann_value annb_value_real(double number) {
    return (ann_value){.type = ANN_REAL, .as.real = number};
}

static inline ann_value annb_value_list(void) {
    return (ann_value){.type = ANN_LIST};
}

static inline ann_value annb_value_map(void) {
    return (ann_value){.type = ANN_MAP};
}

static inline bool annb_value_is(const ann_value *value, uint32_t type) {
    return value && value->type == type;
}

static inline bool annb_value_is_number(const ann_value *value) {
    return annb_value_is(value, ANN_INTEGER) || annb_value_is(value, ANN_REAL);
}

static inline uint32_t annb_value_count(const ann_value *value) {
    return value && (value->type == ANN_LIST || value->type == ANN_MAP) ? value->count : 0;
}

static inline const ann_value *annb_value_at(const ann_value *container, size_t position) {
    return container && position < annb_value_count(container) ? &container->as.items[position]
                                                               : NULL;
}

/* Both give null for NULL. */
ann_value annb_value_text(const char *text);
ann_value annb_value_copy(const ann_value *value);

void annb_value_clear(ann_value *value);
/* Moves a value out of a variable, which becomes null. */
ann_value annb_value_take(ann_value *value);

/* These return where the item now lies, which holds until the container next grows. */
ann_value *annb_value_append(ann_value *list, ann_value item);
ann_value *annb_value_put(ann_value *map, const char *key, ann_value item);
/* For a key that is known to be new. It does not search the map. */
ann_value *annb_value_add(ann_value *map, const char *key, ann_value item);
/* Puts a copy of each item of `from`. */
void annb_value_merge(ann_value *map, const ann_value *from);

static inline void annb_put_integer(ann_value *map, const char *key, int64_t number) {
    annb_value_put(map, key, annb_value_integer(number));
}

static inline void annb_put_real(ann_value *map, const char *key, double number) {
    annb_value_put(map, key, annb_value_real(number));
}

/* What is not finite was not measured, and becomes null. */
static inline void annb_put_figure(ann_value *map, const char *key, double figure) {
    annb_value_put(map, key,
                   __builtin_isfinite(figure) ? annb_value_real(figure) : annb_value_null());
}

static inline void annb_put_boolean(ann_value *map, const char *key, bool truth) {
    annb_value_put(map, key, annb_value_boolean(truth));
}

static inline void annb_put_text(ann_value *map, const char *key, const char *text) {
    annb_value_put(map, key, annb_value_text(text));
}

static inline void annb_put_copy(ann_value *map, const char *key, const ann_value *item) {
    annb_value_put(map, key, annb_value_copy(item));
}

/* NaN for all that is no number. */
double annb_value_number(const ann_value *value);
bool annb_value_is_text(const ann_value *value, const char *text);
/* Whether a list holds this text. */
bool annb_value_contains(const ann_value *list, const char *text);
/* For numbers, of either type, booleans and texts. */
bool annb_value_equals(const ann_value *one, const ann_value *other);
/* "an integer", "a list" and so on, for messages. */
const char *annb_value_type_name(uint32_t type);

#endif
