/* Definitions, as ann-benchmarks writes them: FOLDER/NAME/config.yml. */
#ifndef ANNB_CONFIG_DEFINITIONS_H
#define ANNB_CONFIG_DEFINITIONS_H

#include "config/yaml.h"

/* Its keys are checked, and in lower case. */
typedef struct {
    const annb_yaml *file;
    const ann_value *entry;
    const char *name, *point_type, *metric;
} annb_definition;

typedef struct {
    char *folder;
    GPtrArray *files;
    GArray *entries; /* Of annb_definition */
} annb_definitions;

/* Reads and checks every file. The path may also be one config file, or the folder of one. */
annb_definitions *annb_definitions_load(const char *path, GError **error);

/* Pointers to those that suit a dataset, one for each name. */
GPtrArray *annb_definitions_select(const annb_definitions *definitions, const char *point_type,
                                   const char *metric);

/* Where a name is defined, such as "float/any, bit/hamming"; "" if nowhere. */
char *annb_definitions_scope(const annb_definitions *definitions, const char *name);
/* Each name once, sorted. Free the array alone. */
const char **annb_definitions_names(const annb_definitions *definitions);

/* Whether this is one of the spellings of a metric that configs use. */
bool annb_definitions_is_metric(const char *name);

void annb_definitions_free(annb_definitions *definitions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annb_definitions, annb_definitions_free)

#endif
