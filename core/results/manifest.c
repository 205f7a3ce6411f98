/* Describes the host, and writes the file. */
#include "results/manifest.h"

#include "base/draft.h"
#include "base/hash.h"
#include "base/json.h"
#include "results/record.h"
#include "system/machine.h"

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

bool annb_manifest_save(const ann_value *manifest, const char *results, GError **error) {
    g_autofree char *name = g_strconcat(ann_text(manifest, "id"), ".json", NULL);
    g_autofree char *path = g_build_filename(results, "manifests", name, NULL);
    g_autofree char *json = annb_json_write(manifest, ANNB_JSON_INDENTED);
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    return annb_draft_save(path, text, strlen(text), error);
}
