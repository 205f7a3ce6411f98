/* Imports with default settings into the cache, for a run that is given a raw file. */
#include "dataset/import/import.h"

#include <inttypes.h>

#include "base/console.h"
#include "dataset/cache.h"
#include "dataset/file/load.h"
#include "dataset/import/job.h"

/* Part of every entry's name. It changes when the same file would be imported differently. */
#define IMPORT_VERSION "2"

bool annb_import_recognises(const char *path) {
    return annb_filetype_of(path) != NULL;
}

static char *find_place(const char *path, uint32_t metric, const char *column, GError **error) {
    g_autoptr(annb_input) input = annb_input_open(path, false, error);
    annb_hash content;
    if (!input || !annb_cache_hash_file(path, input->descriptor, &content, error)) {
        return NULL;
    }
    const annb_filetype *format = annb_filetype_of(path);
    g_autofree char *folder =
        annb_cache_path("imports", IMPORT_VERSION " %s %s %s %s", content.hex,
                        format ? format->name : "", annb_metric_name(metric), column ? column : "");
    g_autofree char *stem = annb_load_name(path);
    return g_strdup_printf("%s/%s.hdf5", folder, stem);
}

char *annb_import_cached(const char *path, uint32_t metric, const char *column, GError **error) {
    g_autofree char *place = find_place(path, metric, column, error);
    if (!place || g_file_test(place, G_FILE_TEST_IS_REGULAR)) {
        return g_steal_pointer(&place);
    }
    /* Another host may be importing it too, with the same result. */
    annb_import_job job = {.path = path,
                           .output = place,
                           .metric = metric,
                           .overwrites = true,
                           .keep = (const char *[]){column, NULL}};
    annb_import_header header;
    if (!annb_import_run(&job, NULL, &header, error)) {
        g_prefix_error(error, "dataset import: ");
        return NULL;
    }
    annb_console_say("%s: imported %" PRIu64 " rows of %u %s, and held out %" PRIu64
                     " others as queries with seed 0, into %s; `dataset import` offers other "
                     "choices",
                     path, header.row_count, header.dimension, annb_element_name(header.element),
                     header.query_count, place);
    return g_steal_pointer(&place);
}
