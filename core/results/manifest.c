/* Describes the host, and writes and reads the file. */
#include "results/manifest.h"

#include "base/draft.h"
#include "base/hash.h"
#include "base/json.h"
#include "results/record.h"
#include "system/machine.h"

#define ENDING ".json"

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

ann_value annb_manifest_timestamp(void) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *text = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
    return annb_value_text(text);
}

static ann_value hash_of(const char *path) {
    annb_hash hash;
    return annb_value_text(annb_hash_file(path, &hash, NULL) ? hash.hex : NULL);
}

static ann_value describe_host(void) {
    g_autofree char *worker = annb_machine_own_path("annb-worker");
    ann_value host = annb_value_map();
    annb_put_text(&host, "version", ANNB_VERSION);
    annb_put_integer(&host, "abi_version", ANN_ABI_VERSION);
    annb_put_text(&host, "compiler", COMPILER);
    annb_value_put(&host, "hash", hash_of("/proc/self/exe"));
    annb_value_put(&host, "worker_hash", hash_of(worker));
    return host;
}

ann_value annb_manifest_new(void) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *second = g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    g_autofree char *id = g_strdup_printf("%s-%08x", second, g_random_int());
    ann_value manifest = annb_value_map();
    annb_put_integer(&manifest, "format", ANNB_RECORD_FORMAT);
    annb_put_text(&manifest, "id", id);
    annb_value_put(&manifest, "started", annb_manifest_timestamp());
    annb_value_put(&manifest, "host", describe_host());
    annb_put_copy(&manifest, "machine", &annb_machine_get()->description);
    return manifest;
}

static char *folder_in(const char *results) {
    return g_build_filename(results, "manifests", NULL);
}

static char *path_of(const char *results, const char *id) {
    g_autofree char *folder = folder_in(results);
    return g_strconcat(folder, "/", id, ENDING, NULL);
}

bool annb_manifest_save(const ann_value *manifest, const char *results, GError **error) {
    g_autofree char *folder = folder_in(results);
    g_autofree char *path = path_of(results, ann_text(manifest, "id"));
    g_autofree char *json = annb_json_write(manifest, ANNB_JSON_INDENTED);
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    /* The many tasks of a submission leave that to it. */
    if (!ann_find(ann_find(manifest, "slurm"), "submission")) {
        annb_draft_sweep(folder);
    }
    return annb_draft_save(path, text, strlen(text), error);
}

bool annb_manifest_read(const char *results, const char *id, ann_value *manifest, GError **error) {
    g_autofree char *path = id && !strchr(id, '/') ? path_of(results, id) : NULL;
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        return false;
    }
    annb_auto_value read = annb_value_null();
    if (!annb_json_read_file(path, &read, error) ||
        !annb_record_check_format(ann_find(&read, "format"), error) ||
        !(annb_value_is(ann_find(&read, "machine"), ANN_MAP) ||
          annb_refuse(error, "not a manifest"))) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    *manifest = annb_value_take(&read);
    return true;
}

GPtrArray *annb_manifest_list(const char *results) {
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = folder_in(results);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        if (name[0] != '.' && g_str_has_suffix(name, ENDING)) {
            g_ptr_array_add(ids, g_strndup(name, strlen(name) - strlen(ENDING)));
        }
    }
    return ids;
}
