/* Rules for the keys of maps. */
#include "config/shape.h"

bool annb_shape_refuse(const annb_yaml *file, const ann_value *node, GError **error,
                       const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *place = annb_yaml_locate(file, node);
    return annb_refuse(error, "%s: %s", place, cause);
}

const annb_key_rule *annb_shape_find(const annb_key_rule *rules, const char *key) {
    while (rules->name && g_ascii_strcasecmp(rules->name, key) != 0) {
        rules++;
    }
    return rules->name ? rules : NULL;
}

static bool refuse_key(const annb_yaml *file, const ann_value *item, const annb_key_rule *rules,
                       const char *kind, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    do {
        g_ptr_array_add(names, (char *)rules->name);
    } while (rules++->name);
    g_autofree char *suggestion = annb_error_suggest(item->key, (const char *const *)names->pdata);
    return annb_shape_refuse(file, item, error, "unknown %s '%s'%s", kind, item->key, suggestion);
}

bool annb_shape_check(const annb_yaml *file, const ann_value *map, const annb_key_rule *rules,
                      const char *kind, GError **error) {
    if (map->type != ANN_MAP && map->type != ANN_NULL) {
        return annb_shape_refuse(file, map, error,
                                 "expected a map with a %s such as '%s', but found %s", kind,
                                 rules->name, annb_value_type_name(map->type));
    }
    ANNB_EACH(item, map) {
        const annb_key_rule *rule = annb_shape_find(rules, item->key);
        if (!rule) {
            return refuse_key(file, item, rules, kind, error);
        }
        memcpy((char *)item->key, rule->name, strlen(rule->name));
        if (ann_find(map, rule->name) != item) {
            return annb_shape_refuse(file, item, error, "'%s' is given twice", rule->name);
        }
        bool is_nothing = item->type == ANN_MAP && item->count == 0 && (rule->types & ANNB_NOTHING);
        if (!(rule->types >> item->type & 1) && !is_nothing) {
            return annb_shape_refuse(file, item, error, "'%s' takes %s, not %s", rule->name,
                                     annb_value_type_name(g_bit_nth_msf(rule->types, -1)),
                                     annb_value_type_name(item->type));
        }
    }
    return true;
}
