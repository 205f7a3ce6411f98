/* Writes under a temporary name, then renames. */
#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"

static pthread_mutex_t unpublished_lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *unpublished;

static bool fail_to_write(const char *path, GError **error) {
    return annb_refuse(error, "cannot write %s: %s", path, g_strerror(errno));
}

static bool still_has_name(int descriptor, const char *path) {
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

static int open_locked(const char *path) {
    for (;;) {
        int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        /* Some cluster file systems have no locks. The writer before us may have renamed it. */
        if (descriptor < 0 || flock(descriptor, LOCK_EX) != 0 || still_has_name(descriptor, path)) {
            return descriptor;
        }
        close(descriptor);
    }
}

annb_draft *annb_draft_open(const char *path, bool resumable, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(annb_draft) draft = g_new(annb_draft, 1);
    *draft =
        (annb_draft){g_strdup(path), g_strdup_printf("%s/.%s.part", folder, name), -1, resumable};
    if (g_mkdir_with_parents(folder, 0777) != 0 ||
        (draft->descriptor = open_locked(draft->draft_path)) < 0 ||
        (resumable ? lseek(draft->descriptor, 0, SEEK_END) : ftruncate(draft->descriptor, 0)) < 0) {
        (void)fail_to_write(path, error);
        return NULL;
    }
    if (!resumable) {
        ANNB_HOLD(&unpublished_lock);
        unpublished = g_slist_prepend(unpublished, draft);
    }
    return g_steal_pointer(&draft);
}

bool annb_draft_write(annb_draft *draft, const void *bytes, size_t count, GError **error) {
    for (size_t done = 0; done < count;) {
        ssize_t written = write(draft->descriptor, (const char *)bytes + done, count - done);
        if (written < 0) {
            return fail_to_write(draft->path, error);
        }
        done += (size_t)written;
    }
    return true;
}

/* Whether the draft was still waiting to be published or removed. */
static bool forget(annb_draft *draft) {
    ANNB_HOLD(&unpublished_lock);
    bool known = g_slist_find(unpublished, draft) != NULL;
    unpublished = g_slist_remove(unpublished, draft);
    return known;
}

bool annb_draft_publish(annb_draft *draft, GError **error) {
    if (fdatasync(draft->descriptor) != 0 || rename(draft->draft_path, draft->path) != 0) {
        return fail_to_write(draft->path, error);
    }
    forget(draft);
    return true;
}

void annb_draft_free(annb_draft *draft) {
    if (forget(draft)) {
        unlink(draft->draft_path);
    }
    if (draft->descriptor >= 0) {
        close(draft->descriptor);
    }
    g_free(draft->path);
    g_free(draft->draft_path);
    g_free(draft);
}

bool annb_draft_save(const char *path, const void *bytes, size_t count, GError **error) {
    g_autoptr(annb_draft) draft = annb_draft_open(path, false, error);
    return draft && annb_draft_write(draft, bytes, count, error) &&
           annb_draft_publish(draft, error);
}

void annb_draft_abandon_all(void) {
    /* The lock is kept, so that no other thread starts a new draft before the exit. */
    pthread_mutex_lock(&unpublished_lock);
    for (GSList *node = unpublished; node; node = node->next) {
        unlink(((annb_draft *)node->data)->draft_path);
    }
}
