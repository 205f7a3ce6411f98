/* Reads a profiles.yml, and does its arithmetic. */
#include "config/profile.h"

#include <math.h>

#include "config/binding.h"
#include "config/shape.h"

const char *const annb_profile_names[] = {"normalized", "tuned", NULL};

static const annb_key_rule profiles[] = {
    {"normalized", ANNB_MAP | ANNB_NOTHING}, {"tuned", ANNB_MAP | ANNB_NOTHING}, {NULL, 0}};

static const annb_key_rule profile_keys[] = {
    {"settings", ANNB_MAP},     {"args", ANNB_MAP}, {"query_args", ANNB_MAP},
    {"asymmetries", ANNB_LIST}, {NULL, 0},
};

static const annb_key_rule share_keys[] = {
    {"memory", ANNB_NUMBER},  {"cpus", ANNB_NUMBER},    {"unit", ANNB_NUMBER},
    {"minimum", ANNB_NUMBER}, {"maximum", ANNB_NUMBER}, {NULL, 0},
};

static bool replace_defaults(const annb_yaml *file, const ann_value *arguments, uint64_t role,
                             bool is_variant, ann_value *parameters, GError **error) {
    ANNB_EACH(argument, arguments) {
        ann_value *parameter = (ann_value *)annb_binding_find(parameters, role, argument->key);
        if (!parameter && is_variant) {
            continue;
        }
        if (!parameter) {
            return annb_shape_refuse(file, argument, error, "'%s' is not among the plugin's %s",
                                     argument->key, arguments->key);
        }
        bool sweeps = argument->type == ANN_LIST;
        annb_put_copy(parameter, "sweep", sweeps ? argument : NULL);
        if (!sweeps) {
            annb_put_copy(parameter, "default", argument);
        }
    }
    return true;
}

bool annb_profile_load(const char *path, annb_profile profile, bool is_variant,
                       ann_value *parameters, ann_value *data, GError **error) {
    g_autoptr(annb_yaml) file = annb_yaml_load(path, error);
    if (!file || !annb_shape_check(file, &file->root, profiles, "profile", error)) {
        return false;
    }
    const ann_value *chosen = ann_find(&file->root, annb_profile_names[profile]);
    bool valid = !chosen || annb_shape_check(file, chosen, profile_keys, "key", error);
    ANNB_EACH(setting, ann_find(chosen, "settings")) {
        valid = valid && (setting->type != ANN_MAP ||
                          annb_shape_check(file, setting, share_keys, "key", error));
    }
    *data = annb_value_copy(chosen);
    return valid &&
           replace_defaults(file, ann_find(chosen, "args"), ANN_FOR_BUILD, is_variant, parameters,
                            error) &&
           replace_defaults(file, ann_find(chosen, "query_args"), ANN_FOR_QUERY, is_variant,
                            parameters, error);
}

ann_value annb_profile_settings(const ann_value *data, uint64_t memory_bytes, uint32_t cpus) {
    ann_value settings = annb_value_map();
    ANNB_EACH(setting, ann_find(data, "settings")) {
        if (setting->type != ANN_MAP) {
            annb_put_copy(&settings, setting->key, setting);
            continue;
        }
        double amount =
            ann_real(setting, "memory") * (double)memory_bytes + ann_real(setting, "cpus") * cpus;
        amount /= ann_real(setting, "unit") > 0 ? ann_real(setting, "unit") : 1;
        /* A bound that is absent is NaN, which these two ignore. */
        amount = fmax(amount, annb_value_number(ann_find(setting, "minimum")));
        amount = fmin(amount, annb_value_number(ann_find(setting, "maximum")));
        annb_put_integer(&settings, setting->key, (int64_t)fmax(fmin(amount, 0x1p62), -0x1p62));
    }
    return settings;
}
