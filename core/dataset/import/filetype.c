/* The table of formats. */
#include "dataset/import/filetype.h"

#include <string.h>

static const annb_filetype FORMATS[] = {
    {"fvecs", ANNB_FILETYPE_VECS, {'f', 4}}, {"ivecs", ANNB_FILETYPE_VECS, {'i', 4}},
    {"bvecs", ANNB_FILETYPE_VECS, {'u', 1}}, {"fbin", ANNB_FILETYPE_BIN, {'f', 4}},
    {"f16bin", ANNB_FILETYPE_BIN, {'f', 2}}, {"ibin", ANNB_FILETYPE_BIN, {'i', 4}},
    {"u8bin", ANNB_FILETYPE_BIN, {'u', 1}},  {"i8bin", ANNB_FILETYPE_BIN, {'i', 1}},
    {"npy", ANNB_FILETYPE_NPY, {0}},         {"csv", ANNB_FILETYPE_TEXT, {0}},
    {"tsv", ANNB_FILETYPE_TEXT, {0}},        {"txt", ANNB_FILETYPE_TEXT, {0}},
    {"vec", ANNB_FILETYPE_TEXT, {0}},        {"emb", ANNB_FILETYPE_TEXT, {0}},
    {"table", ANNB_FILETYPE_TABLE, {0}},     {"glove", ANNB_FILETYPE_WORDS, {0}},
    {"word2vec", ANNB_FILETYPE_WORDS, {0}},  {"jsonl", ANNB_FILETYPE_JSON, {0}},
    {"ndjson", ANNB_FILETYPE_JSON, {0}},     {"json", ANNB_FILETYPE_JSON, {0}},
};

const annb_filetype *annb_filetype_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (g_ascii_strcasecmp(name, FORMATS[i].name) == 0) {
            return &FORMATS[i];
        }
    }
    return NULL;
}

/* Cuts a file's name down to its stem, and returns its extension. */
static const char *cut_extension(char *name) {
    char *dot = strrchr(name, '.');
    if (dot && g_ascii_strcasecmp(dot, ".gz") == 0) {
        *dot = '\0';
        dot = strrchr(name, '.');
    }
    if (!dot) {
        return "";
    }
    *dot = '\0';
    return dot + 1;
}

const annb_filetype *annb_filetype_of(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return annb_filetype_named(cut_extension(name));
}

char *annb_filetype_stem(const char *path) {
    char *name = g_path_get_basename(path);
    cut_extension(name);
    return name;
}

char *annb_filetype_list(void) {
    GString *list = g_string_new(FORMATS[0].name);
    for (size_t i = 1; i < G_N_ELEMENTS(FORMATS); i++) {
        g_string_append_printf(list, ", %s", FORMATS[i].name);
    }
    return g_string_free(list, FALSE);
}
