/* Finds config files, checks their shape, and picks the entries for a dataset. */
#include "config/definitions.h"

#include <stdlib.h>

#include "base/console.h"
#include "base/order.h"
#include "config/shape.h"

static const annb_key_rule point_types[] = {
    {"float", ANNB_MAP | ANNB_NOTHING},  {"bit", ANNB_MAP | ANNB_NOTHING},
    {"binary", ANNB_MAP | ANNB_NOTHING}, {"uint8", ANNB_MAP | ANNB_NOTHING},
    {"int8", ANNB_MAP | ANNB_NOTHING},   {NULL, 0},
};

static const annb_key_rule metrics[] = {
    {"any", ANNB_LIST | ANNB_NOTHING},
    {"euclidean", ANNB_LIST | ANNB_NOTHING},
    {"angular", ANNB_LIST | ANNB_NOTHING},
    {"cosine", ANNB_LIST | ANNB_NOTHING},
    {"normalized", ANNB_LIST | ANNB_NOTHING},
    {"ip", ANNB_LIST | ANNB_NOTHING},
    {"hamming", ANNB_LIST | ANNB_NOTHING},
    {"jaccard", ANNB_LIST | ANNB_NOTHING},
    {NULL, 0},
};

static const annb_key_rule entry_keys[] = {
    {"name", ANNB_TEXT},
    {"plugin", ANNB_TEXT},
    {"module", ANNB_TEXT},
    {"constructor", ANNB_TEXT},
    {"docker_tag", ANNB_TEXT},
    {"singularity_image", ANNB_TEXT},
    {"gpu", ANNB_TRUTH},
    {"ood", ANNB_TRUTH},
    {"disabled", ANNB_TRUTH},
    {"effort", ANNB_TEXT | ANNB_INTEGER},
    {"family", ANNB_TEXT},
    {"base_args", ANNB_LIST | ANNB_NOTHING},
    {"run_groups", ANNB_MAP},
    {"server_image", ANNB_TEXT},
    {"network", ANNB_TRUTH},
    {"folder", ANNB_TEXT},
    {NULL, 0},
};

static const annb_key_rule group_keys[] = {
    {"args", ANNB_LIST | ANNB_MAP | ANNB_NOTHING},
    {"arg_groups", ANNB_LIST},
    {"query_args", ANNB_LIST | ANNB_MAP | ANNB_NOTHING},
    {"query_arg_groups", ANNB_LIST},
    {NULL, 0},
};

static bool check_entry(const annb_yaml *file, const ann_value *entry, GError **error) {
    if (!annb_shape_check(file, entry, entry_keys, "key", error)) {
        return false;
    }
    const char *name = ann_text(entry, "name");
    if (!name || !*name) {
        return annb_shape_refuse(file, entry, error, "this entry has no 'name'");
    }
    if (!ann_find(entry, "plugin") &&
        !(ann_find(entry, "module") && ann_find(entry, "constructor"))) {
        return annb_shape_refuse(file, entry, error,
                                 "'%s' needs 'plugin', or 'module' and 'constructor'", name);
    }
    ANNB_EACH(group, ann_find(entry, "run_groups")) {
        if (!annb_shape_check(file, group, group_keys, "key", error)) {
            return false;
        }
    }
    return true;
}

static bool add_entries(annb_definitions *definitions, const annb_yaml *file,
                        const ann_value *point_type, GError **error) {
    if (!annb_shape_check(file, point_type, metrics, "metric", error)) {
        return false;
    }
    ANNB_EACH(metric, point_type) {
        ANNB_EACH(entry, metric) {
            if (!check_entry(file, entry, error)) {
                return false;
            }
            annb_definition definition = {file, entry, ann_text(entry, "name"), point_type->key,
                                          metric->key};
            g_array_append_val(definitions->entries, definition);
        }
    }
    return true;
}

static bool add_file(annb_definitions *definitions, const char *path, GError **error) {
    annb_yaml *file = annb_yaml_load(path, error);
    if (!file) {
        return false;
    }
    g_ptr_array_add(definitions->files, file);
    bool valid = annb_shape_check(file, &file->root, point_types, "point type", error);
    ANNB_EACH(point_type, &file->root) {
        valid = valid && add_entries(definitions, file, point_type, error);
    }
    return valid;
}

static void add_config_of(GPtrArray *paths, const char *folder) {
    static const char *const names[] = {"config.yml", "config.yaml"};
    for (size_t i = 0; i < ANN_COUNT(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS)) {
            g_ptr_array_add(paths, g_steal_pointer(&path));
        }
    }
}

static GPtrArray *find_files(const char *path) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder) {
        g_ptr_array_add(paths, g_strdup(path));
        return paths;
    }
    add_config_of(paths, path);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        add_config_of(paths, inner);
    }
    g_ptr_array_sort(paths, annb_order_text);
    return paths;
}

annb_definitions *annb_definitions_load(const char *path, GError **error) {
    g_autoptr(annb_definitions) definitions = g_new(annb_definitions, 1);
    *definitions = (annb_definitions){
        g_strdup(path), g_ptr_array_new_with_free_func((GDestroyNotify)annb_yaml_free),
        g_array_new(FALSE, FALSE, sizeof(annb_definition))};
    g_autoptr(GPtrArray) paths = find_files(path);
    bool loaded = paths->len > 0 || annb_refuse(error, "%s holds no */config.yml", path);
    for (guint i = 0; loaded && i < paths->len; i++) {
        loaded = add_file(definitions, paths->pdata[i], error);
    }
    return loaded ? g_steal_pointer(&definitions) : NULL;
}

static bool is_cosine(const char *metric) {
    return g_strv_contains((const char *const[]){"angular", "cosine", "normalized", NULL}, metric);
}

/* How well an entry suits a metric; 0 for not at all. Rows are of unit length only where the
 * dataset says "normalized". */
static int closeness(const annb_definition *definition, const char *metric) {
    if (strcmp(definition->metric, metric) == 0) {
        return 3;
    }
    bool same_meaning = is_cosine(metric) && is_cosine(definition->metric) &&
                        strcmp(definition->metric, "normalized") != 0;
    return same_meaning ? 2 : strcmp(definition->metric, "any") == 0;
}

GPtrArray *annb_definitions_select(const annb_definitions *definitions, const char *point_type,
                                   const char *metric) {
    GPtrArray *selected = g_ptr_array_new();
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < definitions->entries->len; i++) {
        annb_definition *next = &g_array_index(definitions->entries, annb_definition, i);
        if (strcmp(next->point_type, point_type) != 0 || !closeness(next, metric)) {
            continue;
        }
        guint *place = g_hash_table_lookup(places, next->name);
        if (!place) {
            g_hash_table_insert(places, (char *)next->name, GUINT_TO_POINTER(selected->len + 1));
            g_ptr_array_add(selected, next);
            continue;
        }
        annb_definition **chosen =
            (annb_definition **)&selected->pdata[GPOINTER_TO_UINT(place) - 1];
        if (closeness(next, metric) == closeness(*chosen, metric)) {
            g_autofree char *later = annb_yaml_locate(next->file, next->entry);
            g_autofree char *earlier = annb_yaml_locate((*chosen)->file, (*chosen)->entry);
            annb_console_say("%s: '%s' replaces its definition at %s", later, next->name, earlier);
        }
        *chosen = closeness(next, metric) >= closeness(*chosen, metric) ? next : *chosen;
    }
    return selected;
}

char *annb_definitions_scope(const annb_definitions *definitions, const char *name) {
    GString *scope = g_string_new(NULL);
    for (guint i = 0; i < definitions->entries->len; i++) {
        const annb_definition *next = &g_array_index(definitions->entries, annb_definition, i);
        if (strcmp(next->name, name) == 0) {
            g_string_append_printf(scope, "%s%s/%s%s", scope->len ? ", " : "", next->point_type,
                                   next->metric,
                                   ann_integer(next->entry, "disabled") ? " (disabled)" : "");
        }
    }
    return g_string_free(scope, FALSE);
}

const char **annb_definitions_names(const annb_definitions *definitions) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < definitions->entries->len; i++) {
        g_hash_table_add(names,
                         (char *)g_array_index(definitions->entries, annb_definition, i).name);
    }
    guint count = 0;
    void **sorted = g_hash_table_get_keys_as_array(names, &count);
    qsort((void *)sorted, count, sizeof(void *), annb_order_text);
    return (const char **)sorted;
}

bool annb_definitions_is_metric(const char *name) {
    return name && annb_shape_find(metrics + 1, name) != NULL;
}

void annb_definitions_free(annb_definitions *definitions) {
    g_free(definitions->folder);
    g_ptr_array_unref(definitions->files);
    g_array_unref(definitions->entries);
    g_free(definitions);
}
