/* Products of lists and maps. Their size is known before any of it is made. */
#include "config/grid.h"

static const double MOST_BYTES = 256e6;

/* A list offers its items, and anything else itself. */
static uint32_t choice_count(const ann_value *axis) {
    return axis->type == ANN_LIST ? axis->count : 1;
}

static const ann_value *choice_at(const ann_value *axis, uint32_t position) {
    return axis->type == ANN_LIST ? &axis->as.items[position] : axis;
}

static double bytes_of(const ann_value *value) {
    double bytes = 2 * sizeof *value + (value->key ? strlen(value->key) : 0) +
                   (value->type == ANN_TEXT ? strlen(value->as.text) : 0);
    ANNB_EACH(item, value) {
        bytes += bytes_of(item);
    }
    return bytes;
}

/* Counts the combinations, and takes their memory out of `room`. */
static bool check_size(const ann_value *axes, double extra_bytes, double *room, uint32_t *count,
                       GError **error) {
    double combinations = 1;
    double bytes = extra_bytes;
    ANNB_EACH(axis, axes) {
        combinations = choice_count(axis) ? combinations * choice_count(axis) : 0;
        bytes += bytes_of(axis) / MAX(choice_count(axis), 1) + (axis->key ? strlen(axis->key) : 0);
    }
    *room -= combinations * bytes;
    if (combinations > ANNB_MOST_POINTS || *room < 0) {
        return annb_refuse(error,
                           "the grid is too large: it has %.3g combinations, and the limit is %d "
                           "or 256 MB",
                           combinations, ANNB_MOST_POINTS);
    }
    *count = (uint32_t)combinations;
    return true;
}

/* The last axis changes fastest. */
static ann_value combination_at(const ann_value *axes, uint32_t position, uint32_t count) {
    ann_value combination = {.type = axes->type};
    ANNB_EACH(axis, axes) {
        count /= choice_count(axis);
        annb_value_add(&combination, axis->key, annb_value_copy(choice_at(axis, position / count)));
        position %= count;
    }
    return combination;
}

static bool expand_maps(ann_value *groups, double *room, GError **error) {
    ANNB_EACH(group, groups) {
        uint32_t count = 0;
        if (group->type != ANN_MAP) {
            continue;
        }
        if (!check_size(group, 0, room, &count, error)) {
            return false;
        }
        annb_auto_value map = annb_value_take((ann_value *)group);
        *(ann_value *)group = annb_value_list();
        for (uint32_t i = 0; i < count; i++) {
            annb_value_append((ann_value *)group, combination_at(&map, i, count));
        }
    }
    return true;
}

static void substitute(ann_value *value, const ann_value *variables) {
    const ann_value *meaning = value->type == ANN_TEXT ? ann_find(variables, value->as.text) : NULL;
    if (meaning) {
        const char *key = value->key;
        annb_value_clear(value);
        *value = annb_value_copy(meaning);
        value->key = key;
    }
    ANNB_EACH(item, value) {
        substitute((ann_value *)item, variables);
    }
}

bool annb_grid_expand(const ann_value *grid, bool is_groups, const ann_value *base,
                      const ann_value *variables, ann_value *combinations, GError **error) {
    annb_auto_value axes =
        grid && grid->type != ANN_NULL ? annb_value_copy(grid) : annb_value_list();
    annb_auto_value start =
        annb_value_is(base, ANN_LIST) ? annb_value_copy(base) : annb_value_list();
    substitute(&axes, variables);
    substitute(&start, variables);
    double room = MOST_BYTES;
    uint32_t count = 0;
    if ((is_groups && !expand_maps(&axes, &room, error)) ||
        !check_size(&axes, bytes_of(&start), &room, &count, error)) {
        return false;
    }
    *combinations = annb_value_list();
    for (uint32_t i = 0; i < count; i++) {
        ann_value *arguments = annb_value_append(combinations, annb_value_copy(&start));
        annb_auto_value combination = combination_at(&axes, i, count);
        if (combination.type == ANN_MAP) {
            annb_value_append(arguments, annb_value_take(&combination));
        }
        ANNB_EACH(item, &combination) {
            annb_value_append(arguments, annb_value_take((ann_value *)item));
        }
    }
    return true;
}
