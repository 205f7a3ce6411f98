/* Keeps readers and the writer apart, and shares a batch of queries among threads. */
#include "exact/index.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/parallel.h"
#include "exact/search.h"

struct exact_index {
    pthread_rwlock_t lock;
    row_store store;
};

struct exact_client {
    exact_index *index;
    arena workspaces[]; /* One for each batch thread */
};

typedef struct {
    search_request request;
    arena *workspaces;
    atomic_bool out_of_memory;
} batch;

/* By default, readers that overlap would keep the writer out for ever. */
static bool create_lock(pthread_rwlock_t *lock) {
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    bool created = pthread_rwlock_init(lock, &attributes) == 0;
    pthread_rwlockattr_destroy(&attributes);
    return created;
}

exact_index *exact_create(const exact_settings *settings) {
    exact_index *index = calloc(1, sizeof *index);
    if (!index || !create_lock(&index->lock)) {
        free(index);
        return NULL;
    }
    index->store.settings = *settings;
    return index;
}

void exact_destroy(exact_index *index) {
    store_free(&index->store);
    pthread_rwlock_destroy(&index->lock);
    free(index);
}

const exact_settings *exact_settings_of(const exact_index *index) {
    return &index->store.settings;
}

uint64_t exact_memory(exact_index *index) {
    pthread_rwlock_rdlock(&index->lock);
    uint64_t bytes = sizeof *index + store_memory(&index->store);
    pthread_rwlock_unlock(&index->lock);
    return bytes;
}

void exact_transfer(archive *file, void *index) {
    store_transfer(file, &((exact_index *)index)->store);
}

bool exact_insert(exact_index *index, const ann_rows *rows) {
    pthread_rwlock_wrlock(&index->lock);
    bool inserted = store_append(&index->store, rows);
    pthread_rwlock_unlock(&index->lock);
    return inserted;
}

bool exact_remove(exact_index *index, const ann_id *ids, uint64_t count) {
    if (!store_prepare_removal(&index->store)) {
        return false;
    }
    pthread_rwlock_wrlock(&index->lock);
    for (uint64_t i = 0; i < count; i++) {
        store_remove(&index->store, ids[i]);
    }
    pthread_rwlock_unlock(&index->lock);
    return true;
}

exact_client *exact_open(exact_index *index) {
    unsigned threads = index->store.settings.batch_threads;
    exact_client *client = calloc(1, sizeof *client + threads * sizeof(arena));
    if (client) {
        client->index = index;
    }
    return client;
}

void exact_close(exact_client *client) {
    for (unsigned i = 0; i < client->index->store.settings.batch_threads; i++) {
        arena_free(&client->workspaces[i]);
    }
    free(client);
}

exact_index *exact_index_of(const exact_client *client) {
    return client->index;
}

static void search_chunk(void *context, size_t begin, size_t end, unsigned thread) {
    batch *work = context;
    if (!search_queries(&work->request, begin, end, &work->workspaces[thread])) {
        work->out_of_memory = true;
    }
}

bool exact_search(exact_client *client, const ann_vectors *queries, uint32_t k,
                  const ann_filter *filter, ann_id *ids) {
    exact_index *index = client->index;
    batch work = {{&index->store, queries, k, filter, ids}, client->workspaces, false};
    pthread_rwlock_rdlock(&index->lock);
    if (k > 0 && queries->count > 0 && index->store.count > 0) {
        parallel_for(index->store.settings.batch_threads, queries->count,
                     search_chunk_size(&work.request), search_chunk, &work);
    }
    pthread_rwlock_unlock(&index->lock);
    return !work.out_of_memory;
}
