/* A plugin as a vendor may have shipped it for release 1.0. Never edit this file.
 *
 * It has every call and capability, and aborts if the host breaks a promise of the headers beside
 * it. It appends the name of each call that it meets to the file that the option `trace` names. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scan.h"

#define MEMORY_BYTES 1000000000U
#define DISK_BYTES 12345U

typedef struct {
    int calls;
    ann_vectors prepared;
    uint64_t totals[2];
} client;

static scan rows;
static const ann_setup *setup;
static int64_t effort;
static int clients, calls, is_built, is_open;
static pid_t server;
static char trace[4096];
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void expect(int holds, const char *promise) {
    if (!holds) {
        fprintf(stderr, "the host broke a promise: %s\n", promise);
        abort();
    }
}
#define EXPECT(promise) expect((promise) != 0, #promise)

static void note(const char *name) {
    FILE *file = *trace ? fopen(trace, "a") : NULL;
    if (file) {
        fprintf(file, "%s\n", name);
        fclose(file);
    }
}

#define MEET(name)                                                                                 \
    do {                                                                                           \
        static char was_met;                                                                       \
        if (!__atomic_test_and_set(&was_met, __ATOMIC_RELAXED)) {                                  \
            note(name);                                                                            \
        }                                                                                          \
    } while (0)

static int add(int *counter, int step) {
    return __atomic_add_fetch(counter, step, __ATOMIC_SEQ_CST);
}

static void expect_alone(const void *index) {
    EXPECT(index == &rows && gettid() == getpid() && add(&calls, 0) == 0);
}

static void enter(client *self) {
    EXPECT(is_built && add(&self->calls, 1) == 1);
    add(&calls, 1);
}

static ann_status leave(client *self) {
    add(&calls, -1);
    add(&self->calls, -1);
    return ANN_OK;
}

static void expect_vectors(const ann_vectors *vectors) {
    EXPECT(ANN_HAS_FIELD(ann_vectors, vectors, offsets) && vectors->count >= 1);
    EXPECT(vectors->element == setup->element && vectors->dimension == setup->dimension);
    EXPECT((vectors->row_bytes == 0) == (vectors->element == ANN_SETS));
}

static void expect_rows(const ann_rows *given) {
    EXPECT(ANN_HAS_FIELD(ann_rows, given, columns) && given->column_count == setup->column_count);
    expect_vectors(given->vectors);
    for (uint64_t i = 0; i < given->vectors->count; i++) {
        EXPECT(given->ids[i] >= 0 && given->ids[i] <= INT32_MAX);
    }
}

static ann_status create(const ann_setup *given, void **index, ann_message *error) {
    MEET("ann_plugin_v1.create");
    expect_alone(*index = &rows);
    EXPECT(!setup && ANN_HAS_FIELD(ann_setup, given, host));
    setup = given;
    EXPECT(setup->build_threads >= 1 && setup->batch_threads >= 1 && setup->memory_limit > 0);
    EXPECT(setup->build_mode == ANN_BUILD_BULK || setup->build_mode == ANN_BUILD_INCREMENTAL);
    EXPECT(setup->arguments->type == (is_open ? ANN_LIST : ANN_MAP));
    EXPECT(setup->definition->type == ANN_MAP && ann_text(setup->options, "trace"));
    EXPECT(access(setup->scratch_folder, W_OK) == 0);
    EXPECT(ANN_HAS_FIELD(ann_host, setup->host, progress));
    MEET("ann_host.log");
    setup->host->log(ANN_WARNING_MARK "the frozen plugin is here");
    rows = (scan){setup->metric, setup->dimension, 1 + setup->column_count, 0, NULL, NULL};
    effort = 0;
    return ANN_OK;
}

static void destroy(void *index) {
    MEET("ann_plugin_v1.destroy");
    expect_alone(index);
    EXPECT(clients == 0 && setup->dimension == rows.dimension);
    free(rows.numbers);
    free(rows.labels);
    setup = NULL;
    is_built = 0;
}

static void begin_build(void *index, const ann_rows *given) {
    expect_alone(index);
    expect_rows(given);
    EXPECT(!is_built && given->vectors->count == setup->row_count);
    MEET("ann_host.progress");
    setup->host->progress(1, 2);
    is_built = 1;
}

static ann_status fit(void *index, const ann_rows *given, ann_message *error) {
    MEET("ann_plugin_v1.fit");
    begin_build(index, given);
    scan_add(&rows, given);
    return ANN_OK;
}

static ann_status transfer(const char *folder, int saves, ann_message *error) {
    char path[4200];
    EXPECT(*folder == '/');
    snprintf(path, sizeof path, "%s/rows", folder);
    FILE *file = fopen(path, saves ? "wx" : "r");
    void *arrays[] = {rows.numbers, rows.labels};
    size_t counts[] = {rows.count * rows.dimension, rows.count * rows.width};
    int whole = file != NULL;
    for (size_t i = 0; whole && i < ANN_COUNT(arrays); i++) {
        whole = counts[i] == (saves ? fwrite(arrays[i], 8, counts[i], file)
                                    : fread(arrays[i], 8, counts[i], file));
    }
    return file && fclose(file) == 0 && whole ? ANN_OK : ann_fail(error, ANN_FAILED, "no file");
}

static ann_status save(void *index, const char *folder, ann_message *error) {
    MEET("ann_save_v1.save");
    expect_alone(index);
    EXPECT(is_built && clients == 0 && rows.count == setup->row_count);
    return transfer(folder, 1, error);
}

static ann_status load(void *index, const char *folder, const ann_rows *given, ann_message *error) {
    MEET("ann_save_v1.load");
    begin_build(index, given);
    scan_reserve(&rows, rows.count = setup->row_count);
    return transfer(folder, 0, error);
}

static ann_status set_query_arguments(void *index, const ann_value *arguments, ann_message *error) {
    MEET("ann_plugin_v1.set_query_arguments");
    expect_alone(index);
    EXPECT(clients == 0 && arguments->type == (is_open ? ANN_LIST : ANN_MAP));
    EXPECT(arguments->count == 1 && arguments->as.items[0].type == ANN_INTEGER);
    effort = arguments->as.items[0].as.integer;
    return ANN_OK;
}

static ann_status open_client(void *index, void **handle, ann_message *error) {
    MEET("ann_plugin_v1.open_client");
    expect_alone(index);
    *handle = memset(resized(NULL, sizeof(client)), 0, sizeof(client));
    add(&clients, 1);
    return ANN_OK;
}

static void close_client(void *handle) {
    MEET("ann_plugin_v1.close_client");
    EXPECT(add(&((client *)handle)->calls, 0) == 0 && add(&clients, -1) >= 0);
    free(handle);
}

static ann_status search(client *self, const ann_vectors *queries, uint32_t k,
                         const ann_filter *filter, ann_id *ids) {
    enter(self);
    expect_vectors(queries);
    EXPECT(effort > 0 && k >= 1);
    for (uint64_t i = 0; i < queries->count * k; i++) {
        EXPECT(ids[i] == ANN_NO_ID);
    }
    pthread_rwlock_rdlock(&lock);
    for (uint64_t i = 0; i < queries->count; i++) {
        ann_vectors one = ann_slice(queries, i, 1);
        self->totals[0] +=
            scan_search(&rows, &one, k, filter, effort > k ? effort : k, ids + i * k);
        self->totals[1]++;
    }
    pthread_rwlock_unlock(&lock);
    return leave(self);
}

static ann_status prepare_query(void *handle, const ann_vectors *queries, uint32_t k,
                                ann_message *error) {
    MEET("ann_plugin_v1.prepare_query");
    enter(handle);
    ((client *)handle)->prepared = *queries;
    return leave(handle);
}

/* It searches the vectors that it was lent before, which must still be there. */
static ann_status search_prepared(client *self, const ann_vectors *queries, uint32_t k,
                                  ann_id *ids) {
    ann_vectors prepared = self->prepared;
    self->prepared.count = 0;
    EXPECT(prepared.count == queries->count);
    return search(self, &prepared, k, NULL, ids);
}

static ann_status query(void *handle, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    MEET("ann_plugin_v1.query");
    EXPECT(queries->count == 1);
    return search_prepared(handle, queries, k, ids);
}

static ann_status batch_query(void *handle, const ann_vectors *queries, uint32_t k, ann_id *ids,
                              ann_message *error) {
    MEET("ann_plugin_v1.batch_query");
    return search_prepared(handle, queries, k, ids);
}

static ann_status filtered_query(void *handle, const ann_vectors *queries, uint32_t k,
                                 const ann_filter *filter, ann_id *ids, ann_message *error) {
    MEET("ann_filter_v1.query");
    EXPECT(queries->count == 1 && filter->column < setup->column_count);
    EXPECT(((client *)handle)->prepared.count == 0);
    return search(handle, queries, k, filter, ids);
}

static ann_status insert(void *handle, const ann_rows *given, ann_message *error) {
    MEET("ann_mutate_v1.insert");
    enter(handle);
    expect_rows(given);
    pthread_rwlock_wrlock(&lock);
    scan_add(&rows, given);
    pthread_rwlock_unlock(&lock);
    return leave(handle);
}

static ann_status remove_rows(void *handle, const ann_id *ids, uint64_t count, ann_message *error) {
    MEET("ann_mutate_v1.remove");
    enter(handle);
    pthread_rwlock_wrlock(&lock);
    for (uint64_t i = 0; i < count; i++) {
        EXPECT(scan_remove(&rows, ids[i]));
    }
    pthread_rwlock_unlock(&lock);
    return leave(handle);
}

static ann_status repair(void *index, ann_message *error) {
    MEET("ann_mutate_v1.repair");
    expect_alone(index);
    EXPECT(clients == 0);
    return ANN_OK;
}

static void read_counters(void *handle, uint64_t *totals) {
    MEET("ann_counters_v1.read");
    EXPECT(add(&calls, 0) == 0);
    memcpy(totals, ((client *)handle)->totals, sizeof((client *)handle)->totals);
}

static ann_status explain(void *handle, const ann_vectors *queries, uint32_t k,
                          const ann_filter *filter, uint32_t *index_used, ann_message *plan) {
    MEET("ann_plan_v1.explain");
    expect_vectors(queries);
    EXPECT(add(&calls, 0) == 0 && queries->count == 1 && ((client *)handle)->totals[1] > 0);
    *index_used = 1;
    return ann_fail(plan, ANN_OK, "the first %" PRId64 " rows", effort);
}

static uint64_t get_memory_usage(void *index) {
    MEET("ann_plugin_v1.get_memory_usage");
    expect_alone(index);
    return MEMORY_BYTES;
}

static uint64_t get_disk_usage(void *index) {
    MEET("ann_plugin_v1.get_disk_usage");
    expect_alone(index);
    return DISK_BYTES;
}

/* It shows that arguments of each type arrive. */
static void get_label(void *index, ann_message *label) {
    MEET("ann_plugin_v1.get_label");
    expect_alone(index);
    const ann_value *given = is_open ? &setup->arguments->as.items[0] : setup->arguments;
    ann_fail(label, ANN_OK, "frozen(%" PRId64 ", %" PRId64 ", %g, %s; %" PRId64 ")",
             ann_integer(given, "boolean"), ann_integer(given, "integer"), ann_real(given, "real"),
             ann_text(given, "text"), effort);
}

static ann_server_v1 server_table;

/* The private server only waits. */
static ann_status start(const ann_setup *given, const ann_server_setup *offered,
                        ann_message *error) {
    MEET("ann_server_v1.start");
    expect_alone(&rows);
    EXPECT(!setup && !server && given->row_count >= 1);
    EXPECT(ANN_HAS_FIELD(ann_server_setup, offered, report_asymmetry));
    EXPECT(offered->cpu_count >= 1 && offered->settings->type == ANN_MAP);
    MEET("ann_server_setup.report_setting");
    offered->report_setting("profile", offered->profile);
    MEET("ann_server_setup.report_asymmetry");
    offered->report_asymmetry("It is frozen.");
    if (!(server_table.flags & ANN_EXTERNAL_SERVER) && (server = fork()) == 0) {
        alarm(3600);
        pause();
        _exit(0);
    }
    return server >= 0 ? ANN_OK : ann_fail(error, ANN_FAILED, "cannot fork");
}

static void stop(void) {
    MEET("ann_server_v1.stop");
    EXPECT(!setup);
    if (server > 0) {
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
    }
}

static const char *const counter_names[] = {ANN_COUNTER_DISTANCES, "searches"};
static const ann_counters_v1 counters = {sizeof counters, 2, counter_names, read_counters};
static const ann_filter_v1 filter_table = {sizeof filter_table, 0, filtered_query};
static const ann_mutate_v1 mutate = {sizeof mutate, ANN_READS_DURING_WRITES, insert, remove_rows,
                                     repair};
static const ann_plan_v1 plan_table = {sizeof plan_table, 0, explain};
static const ann_save_v1 save_table = {sizeof save_table, 0, save, load};
static ann_server_v1 server_table = {sizeof server_table, 0, start, stop};

/* Tables are filled by position, so that a field that moves is noticed. */
static ann_capability capabilities[] = {
    {ANN_CAPABILITY_SERVER, NULL},        {"example.org/unheard-of/1", "no table"},
    {ANN_CAPABILITY_COUNTERS, &counters}, {ANN_CAPABILITY_FILTER, &filter_table},
    {ANN_CAPABILITY_MUTATE, &mutate},     {ANN_CAPABILITY_PLAN, &plan_table},
    {ANN_CAPABILITY_SAVE, &save_table},   {NULL, NULL},
};

#define SIZE sizeof(ann_parameter)
static const ann_parameter parameters[] = {
    {SIZE, ANN_TEXT, "trace", ANN_FOR_OPTION | ANN_SECRET, 0, 0, "''", NULL, "A file", NULL},
    {SIZE, ANN_TEXT, "kind", ANN_FOR_OPTION, 0, 0, "library", NULL, "What it poses as",
     "[external, library, open, private]"},
    {SIZE, ANN_BOOLEAN, "boolean", ANN_FOR_BUILD, 0, 0, "true", NULL, "Unused", NULL},
    {SIZE, ANN_INTEGER, "integer", ANN_FOR_BUILD, -9, 9, "-7", NULL, "Unused", NULL},
    {SIZE, ANN_REAL, "real", ANN_FOR_BUILD, 0, 1, "0.25", NULL, "Unused", NULL},
    {SIZE, ANN_TEXT, "text", ANN_FOR_BUILD, 0, 0, "ice", NULL, "Unused", "[ice, snow]"},
    {SIZE, ANN_INTEGER, "rows", ANN_FOR_QUERY | ANN_EFFORT | ANN_AT_LEAST_K, 1, 5000, "5000",
     "[10, 5000]", "Rows that a search measures", NULL},
};

static ann_status describe(const ann_value *definition, const ann_value *options,
                           ann_description *description, ann_message *error) {
    const char *kind = ann_text(options, "kind") ? ann_text(options, "kind") : "library";
    snprintf(trace, sizeof trace, "%s",
             ann_text(options, "trace") ? ann_text(options, "trace") : "");
    MEET("ann_plugin_v1.describe");
    expect_alone(&rows);
    EXPECT(definition->type == ANN_MAP && strcmp(description->name, "frozen") == 0);
    EXPECT(ANN_HAS_FIELD(ann_description, description, instruction_set));
    server_table.flags = strcmp(kind, "external") == 0 ? ANN_EXTERNAL_SERVER : 0;
    capabilities[0].table =
        server_table.flags || strcmp(kind, "private") == 0 ? &server_table : NULL;
    is_open = strcmp(kind, "open") == 0;
    description->flags = is_open ? ANN_OPEN_ARGUMENTS : 0;
    description->version = "1.0";
    return ANN_OK;
}

static const ann_description description = {
    sizeof description,
    0,
    "frozen",
    NULL,
    "flat",
    ANN_EUCLIDEAN | ANN_ANGULAR | ANN_IP | ANN_HAMMING | ANN_JACCARD,
    ANN_F32 | ANN_F64 | ANN_F16 | ANN_I8 | ANN_U8 | ANN_BITS | ANN_SETS,
    parameters,
    ANN_COUNT(parameters),
    ANN_BUILD_BULK | ANN_BUILD_INCREMENTAL,
    capabilities,
    "baseline",
};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_plugin_v1 plugin = {
        sizeof plugin, ANN_ABI_VERSION, &description,        create,         destroy,
        fit,           query,           set_query_arguments, prepare_query,  batch_query,
        open_client,   close_client,    get_memory_usage,    get_disk_usage, get_label,
        describe};
    return &plugin;
}
