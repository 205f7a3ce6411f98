/* Builds the tree from libyaml's events, so that depth and aliases are bounded as they come. */
#include "config/yaml.h"

#include <errno.h>
#include <yaml.h>

#include "base/console.h"
#include "config/scalar.h"

enum { DEEPEST = 32, MOST_KEYS = 4096, MOST_WEIGHT = 64 << 20, NODE_WEIGHT = 128 };

typedef struct {
    ann_value value, lines;
    size_t weight; /* Roughly its bytes in memory */
    unsigned height;
} node;

typedef struct {
    const char *origin;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    size_t weight;
    GError **error;
} loader;

static void clear_node(node *cleared) {
    annb_value_clear(&cleared->value);
    annb_value_clear(&cleared->lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(node, clear_node)

static void free_node(void *freed) {
    clear_node(freed);
    g_free(freed);
}

static node copy_node(const node *from) {
    return (node){annb_value_copy(&from->value), annb_value_copy(&from->lines), from->weight,
                  from->height};
}

static bool refuse_here(const loader *self, const char *cause) {
    return annb_refuse(self->error, "%s:%zu: %s", self->origin, self->event.start_mark.line + 1,
                       cause);
}

static bool advance(loader *self) {
    yaml_event_delete(&self->event);
    const yaml_parser_t *parser = &self->parser;
    if (yaml_parser_parse(&self->parser, &self->event)) {
        return true;
    }
    if (parser->error == YAML_READER_ERROR) {
        return annb_refuse(self->error, "%s: not UTF-8 or UTF-16 text: %s at byte %zu",
                           self->origin, parser->problem, parser->problem_offset);
    }
    g_autofree char *context =
        parser->context
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : g_strdup("");
    bool stray = parser->problem && strstr(parser->problem, "cannot start any token");
    return annb_refuse(self->error, "%s:%zu: broken YAML: %s%s%s", self->origin,
                       parser->problem_mark.line + 1, parser->problem, context,
                       stray ? " (indent with spaces, not tabs, and quote words like '@metric')"
                             : "");
}

static bool spend(loader *self, size_t weight) {
    self->weight += weight;
    return self->weight <= MOST_WEIGHT ||
           refuse_here(self, "too large: with its aliases spelt out it takes over 64 MB");
}

/* Takes the item. A later key replaces an earlier one, as in PyYAML. */
static void adopt(node *parent, const char *key, node *item) {
    const ann_value *old = key ? ann_find(&parent->value, key) : NULL;
    if (old) {
        ann_value *lines = (ann_value *)&parent->lines.as.items[1 + old - parent->value.as.items];
        annb_value_clear(lines);
        *lines = annb_value_take(&item->lines);
        annb_value_put(&parent->value, key, annb_value_take(&item->value));
    } else {
        annb_value_append(&parent->lines, annb_value_take(&item->lines));
        annb_value_add(&parent->value, key, annb_value_take(&item->value));
    }
    parent->weight += item->weight;
    parent->height = MAX(parent->height, item->height + 1);
}

/* The key `<<`: takes what the map lacks from another map, or from a list of them. */
static bool merge(loader *self, node *map, const ann_value *from, const ann_value *lines) {
    if (from->type != ANN_MAP && from->type != ANN_LIST) {
        return refuse_here(self, "`<<` takes a map or a list of maps");
    }
    for (uint32_t i = 0; i < from->count && map->value.count <= MOST_KEYS; i++) {
        const ann_value *item = &from->as.items[i];
        if (!item->key && !merge(self, map, item, &lines->as.items[1 + i])) {
            return false;
        }
        if (item->key && !ann_find(&map->value, item->key)) {
            node copy = {annb_value_copy(item), annb_value_copy(&lines->as.items[1 + i]), 0, 0};
            adopt(map, item->key, &copy);
        }
    }
    return true;
}

static bool read_node(loader *self, unsigned depth, node *result);

static bool read_pair(loader *self, unsigned depth, node *map, GHashTable *seen) {
    if (self->event.type != YAML_SCALAR_EVENT) {
        return refuse_here(self, "a key must be a plain name");
    }
    char *key = g_strdup((const char *)self->event.data.scalar.value);
    int64_t line = (int64_t)self->event.start_mark.line + 1;
    if (!g_hash_table_add(seen, key)) {
        annb_console_say("%s:%d: '%s' replaces an earlier key of that name", self->origin,
                         (int)line, key);
    }
    g_auto(node) item = {0};
    if (!spend(self, strlen(key)) || !advance(self) || !read_node(self, depth + 1, &item)) {
        return false;
    }
    item.weight += strlen(key);
    if (strcmp(key, "<<") == 0) {
        map->weight += item.weight;
        map->height = MAX(map->height, item.height);
        return merge(self, map, &item.value, &item.lines);
    }
    *(ann_value *)item.lines.as.items = annb_value_integer(line);
    adopt(map, key, &item);
    return true;
}

static bool read_map(loader *self, unsigned depth, node *map) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    map->value = annb_value_map();
    while (advance(self)) {
        if (map->value.count > MOST_KEYS) {
            return refuse_here(self, "a map has over 4096 keys");
        }
        if (self->event.type == YAML_MAPPING_END_EVENT) {
            return true;
        }
        if (!read_pair(self, depth, map, seen)) {
            break;
        }
    }
    return false;
}

static bool read_list(loader *self, unsigned depth, node *list) {
    list->value = annb_value_list();
    while (advance(self)) {
        if (self->event.type == YAML_SEQUENCE_END_EVENT) {
            return true;
        }
        g_auto(node) item = {0};
        if (!read_node(self, depth + 1, &item)) {
            break;
        }
        adopt(list, NULL, &item);
    }
    return false;
}

static bool read_scalar(loader *self, node *scalar) {
    const char *text = (const char *)self->event.data.scalar.value;
    const char *tag = (const char *)self->event.data.scalar.tag;
    bool typed = tag ? strcmp(tag, YAML_STR_TAG) != 0
                     : self->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    scalar->value = typed ? annb_scalar_resolve(text) : annb_value_text(text);
    scalar->weight += self->event.data.scalar.length;
    return spend(self, self->event.data.scalar.length);
}

static bool read_alias(loader *self, unsigned depth, node *result) {
    const node *anchored = g_hash_table_lookup(self->anchors, self->event.data.alias.anchor);
    if (!anchored) {
        return refuse_here(self, "an alias names no earlier anchor");
    }
    if (depth + anchored->height > DEEPEST) {
        return refuse_here(self, "nested more than 32 deep");
    }
    if (!spend(self, anchored->weight)) {
        return false;
    }
    *result = copy_node(anchored);
    return true;
}

/* Reads the node that the current event begins. */
static bool read_node(loader *self, unsigned depth, node *result) {
    const yaml_event_t *event = &self->event;
    if (event->type == YAML_ALIAS_EVENT) {
        return read_alias(self, depth, result);
    }
    if (depth > DEEPEST) {
        return refuse_here(self, "nested more than 32 deep");
    }
    *result = (node){.lines = annb_value_list(), .weight = NODE_WEIGHT};
    annb_value_append(&result->lines, annb_value_integer((int64_t)event->start_mark.line + 1));
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    g_autofree char *anchor = g_strdup((char *)(is_scalar ? event->data.scalar.anchor
                                                : is_map  ? event->data.mapping_start.anchor
                                                          : event->data.sequence_start.anchor));
    bool read = spend(self, NODE_WEIGHT) && (is_scalar ? read_scalar(self, result)
                                             : is_map  ? read_map(self, depth, result)
                                                       : read_list(self, depth, result));
    if (!read || !anchor) {
        return read;
    }
    node copy = copy_node(result);
    g_hash_table_insert(self->anchors, g_steal_pointer(&anchor), g_memdup2(&copy, sizeof copy));
    return spend(self, result->weight);
}

static bool read_stream(loader *self, node *root) {
    while (advance(self) && self->event.type != YAML_STREAM_END_EVENT) {
        if (self->event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }
        if (root->value.type != ANN_NULL) {
            return refuse_here(self, "a second document begins, but there may be only one");
        }
        clear_node(root);
        if (!advance(self) || !read_node(self, 0, root)) {
            return false;
        }
    }
    return self->event.type == YAML_STREAM_END_EVENT;
}

/* Takes a parser that has its input. */
static annb_yaml *read_all(loader *self) {
    self->anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_node);
    g_auto(node) root = {0};
    annb_yaml *yaml = NULL;
    if (read_stream(self, &root)) {
        yaml = g_new(annb_yaml, 1);
        *yaml = (annb_yaml){g_strdup(self->origin), annb_value_take(&root.value),
                            annb_value_take(&root.lines)};
    }
    g_hash_table_unref(self->anchors);
    yaml_event_delete(&self->event);
    yaml_parser_delete(&self->parser);
    return yaml;
}

annb_yaml *annb_yaml_parse(const char *origin, const char *text, size_t length, GError **error) {
    loader self = {.origin = origin, .error = error};
    yaml_parser_initialize(&self.parser);
    yaml_parser_set_input_string(&self.parser, (const unsigned char *)text, length);
    return read_all(&self);
}

annb_yaml *annb_yaml_load(const char *path, GError **error) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        (void)annb_refuse(error, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    loader self = {.origin = path, .error = error};
    yaml_parser_initialize(&self.parser);
    yaml_parser_set_input_file(&self.parser, file);
    annb_yaml *yaml = read_all(&self);
    fclose(file);
    return yaml;
}

bool annb_yaml_value(const char *origin, const char *text, ann_value *value, GError **error) {
    g_autoptr(annb_yaml) yaml = annb_yaml_parse(origin, text, strlen(text), error);
    if (yaml) {
        *value = annb_value_take(&yaml->root);
    }
    return yaml != NULL;
}

static int64_t find_line(const ann_value *tree, const ann_value *lines, const ann_value *wanted) {
    int64_t line = tree == wanted && annb_value_count(lines) ? lines->as.items[0].as.integer : 0;
    for (uint32_t i = 0; !line && i < annb_value_count(tree); i++) {
        line = find_line(&tree->as.items[i], &lines->as.items[1 + i], wanted);
    }
    return line;
}

char *annb_yaml_locate(const annb_yaml *yaml, const ann_value *node_of_tree) {
    int line = (int)find_line(&yaml->root, &yaml->lines, node_of_tree);
    return g_strdup_printf("%s:%d", yaml->origin, MAX(line, 1));
}

void annb_yaml_free(annb_yaml *yaml) {
    g_free(yaml->origin);
    annb_value_clear(&yaml->root);
    annb_value_clear(&yaml->lines);
    g_free(yaml);
}
