/* Keeps decoded copies in the cache, or else in a temporary file, or else in memory. */
#include "dataset/file/decoded.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "dataset/cache.h"

/* A smaller copy is made again in less time than it takes to cache. */
enum { SMALLEST_FILE = 256 << 10 };

int annb_decoded_open_nameless(const char *folder) {
    g_autofree char *path = g_build_filename(folder, ".annb-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        unlink(path);
    }
    return descriptor;
}

/* Workers are given the buffer's descriptor, so that must be read-only too. */
static bool map_read_only(const char *path, uint64_t bytes, annb_buffer *copy) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    bool mapped = lseek(descriptor, 0, SEEK_END) == (off_t)bytes &&
                  annb_buffer_map(copy, descriptor, 0, bytes, false);
    close(descriptor);
    return mapped;
}

/* A copy is too large to sum on every run, so an entry beside it holds the hash it should have. */
static char *hash_path(const char *path) {
    return g_strconcat(path, ".hash", NULL);
}

static bool find_copy(const char *path, uint64_t bytes, annb_buffer *copy) {
    g_autofree char *entry_path = hash_path(path);
    annb_auto_buffer expected = {0};
    annb_hash hash;
    if (!annb_cache_get(entry_path, &expected) || !map_read_only(path, bytes, copy)) {
        return false;
    }
    if (!annb_cache_hash_file(path, copy->descriptor, &hash, NULL) ||
        expected.bytes != sizeof hash || memcmp(expected.data, &hash, sizeof hash) != 0) {
        annb_buffer_clear(copy);
    }
    return copy->owned;
}

static void keep_copy(annb_draft *draft) {
    g_autofree char *entry_path = hash_path(draft->path);
    annb_hash hash;
    if (annb_draft_publish(draft, NULL) &&
        annb_cache_hash_file(draft->path, draft->descriptor, &hash, NULL)) {
        annb_cache_put(entry_path, &(annb_cache_piece){&hash, sizeof hash}, 1);
    }
}

/* The space is claimed first, since a write to a mapping cannot report a full disk. */
static bool map_reserved(int descriptor, uint64_t bytes, annb_buffer *room) {
    return posix_fallocate(descriptor, 0, (off_t)bytes) == 0 &&
           annb_buffer_map(room, descriptor, 0, bytes, true);
}

static bool map_temporary(uint64_t bytes, annb_buffer *room) {
    int descriptor = annb_decoded_open_nameless(g_get_tmp_dir());
    if (descriptor < 0) {
        return false;
    }
    bool mapped = map_reserved(descriptor, bytes, room);
    close(descriptor);
    return mapped;
}

bool annb_decoded_get(const char *key, uint64_t bytes, annb_decoded_fill *fill, const void *context,
                      annb_buffer *copy, GError **error) {
    bool large = bytes >= SMALLEST_FILE;
    g_autofree char *path = key && large ? annb_cache_path("vectors", "%s", key) : NULL;
    if (path && find_copy(path, bytes, copy)) {
        return true;
    }
    g_autoptr(annb_draft) draft = path ? annb_cache_open_draft(path) : NULL;
    annb_auto_buffer room = {0};
    if (draft && !map_reserved(draft->descriptor, bytes, &room)) {
        annb_draft_free(g_steal_pointer(&draft));
    }
    bool in_file = draft || (large && map_temporary(bytes, &room));
    if (!in_file && !(annb_buffer_create(&room, bytes) && annb_buffer_seal(&room))) {
        return annb_refuse(error,
                           "no room for a decoded copy of %" PRIu64 " bytes in %s, %s or memory",
                           bytes, g_get_user_cache_dir(), g_get_tmp_dir());
    }
    if (!fill(context, &room, error)) {
        return false;
    }
    g_autofree char *filled = g_strdup_printf("/proc/self/fd/%d", room.descriptor);
    if (!map_read_only(filled, bytes, copy)) {
        return annb_fail(error, "cannot map a decoded copy: %s", g_strerror(errno));
    }
    if (draft) {
        keep_copy(draft);
    }
    return true;
}
