/* Drives the plugin, and scores its answers against the plain scan. */
#include "trial.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>

#include "plugins/scan.h"

enum { BATCH = 50 };

bool trial_takes(uint32_t metric, uint32_t element) {
    const ann_description *description = ann_plugin_entry()->description;
    return description->metrics & metric && description->elements & element;
}

static void take_arguments(trial *self, ann_value replacement) {
    self->arguments = (ann_value){.type = ANN_MAP, .as.items = self->items};
    for (size_t i = 0; i < ANN_COUNT(self->items) && trial_subject.arguments[i].key; i++) {
        ann_value usual = trial_subject.arguments[i];
        bool is_replaced = replacement.key && strcmp(replacement.key, usual.key) == 0;
        self->items[self->arguments.count++] = is_replaced ? replacement : usual;
    }
}

static void give_ids(trial *self, uint64_t first, uint64_t count) {
    ann_id *fresh = sample_ids(self->ids_given, count);
    memcpy(self->ids + first, fresh, count * sizeof *fresh);
    self->ids_given += count;
    free(fresh);
}

static ann_rows rows_of(const trial *self, const ann_vectors *vectors) {
    return driver_rows(vectors, self->ids, COLUMN_COUNT, (const int64_t *const *)self->columns);
}

trial *trial_build(ann_vectors vectors, trial_plan plan) {
    trial *self = sample_allocate(1, sizeof *self);
    self->vectors = vectors;
    self->ids = sample_allocate(vectors.count, sizeof *self->ids);
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        self->columns[column] = sample_allocate(vectors.count, sizeof(int64_t));
    }
    for (uint64_t row = 0; row < vectors.count; row++) {
        self->ids[row] = ANN_NO_ID;
        self->columns[SPREAD_COLUMN][row] = (int64_t)(row % 100);
        self->columns[CLUSTERED_COLUMN][row] = lrint(fmod(sample_get(&vectors, row, 0), 1000));
    }
    ann_vectors fitted =
        ann_slice(&vectors, 0, plan.fitted_count ? plan.fitted_count : vectors.count);
    give_ids(self, 0, fitted.count);
    take_arguments(self, plan.argument);
    ann_setup setup = {.metric = plan.metric ? plan.metric : ANN_EUCLIDEAN,
                       .build_threads = plan.threads,
                       .arguments = &self->arguments};
    ann_rows rows = rows_of(self, &fitted);
    self->driver = driver_build(setup, &rows);
    return self;
}

void trial_destroy(trial *self) {
    driver_destroy(self->driver);
    sample_free(&self->vectors);
    free(self->ids);
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        free(self->columns[column]);
    }
    free(self);
}

void trial_set_ef(trial *self, int64_t ef) {
    const ann_description *description = self->driver->plugin->description;
    int64_t unit = trial_subject.candidates_per_effort;
    ann_value item = TRIAL_INTEGER(description->parameters[description->parameter_count - 1].name,
                                   (ef + unit - 1) / unit);
    driver_set_query_arguments(self->driver,
                               &(ann_value){.type = ANN_MAP, .count = 1, .as.items = &item});
}

void trial_insert(trial *self, uint64_t first, uint64_t count) {
    give_ids(self, first, count);
    for (uint64_t end = first + count; first < end; first += BATCH) {
        ann_vectors batch =
            ann_slice(&self->vectors, first, end - first < BATCH ? end - first : BATCH);
        const int64_t *columns[] = {self->columns[0] + first, self->columns[1] + first};
        ann_rows rows = driver_rows(&batch, self->ids + first, COLUMN_COUNT, columns);
        driver_insert(self->driver, &rows);
    }
}

void trial_remove(trial *self, uint64_t first, uint64_t count) {
    for (uint64_t done = 0; done < count; done += BATCH) {
        driver_remove(self->driver, self->ids + first + done,
                      count - done < BATCH ? count - done : BATCH);
    }
    for (uint64_t row = first; row < first + count; row++) {
        self->ids[row] = ANN_NO_ID;
    }
}

/* Check's assertions write to a file even when they hold. */
static void expect(bool condition, const char *complaint) {
    if (!condition) {
        ck_abort_msg("%s", complaint);
    }
}

static double distance_to(const trial *self, const ann_vectors *query, ann_id id,
                          const ann_filter *filter) {
    uint64_t row = 0;
    while (row + 1 < self->vectors.count && self->ids[row] != id) {
        row++;
    }
    expect(self->ids[row] == id, "the answer holds an id that is not in the index");
    expect(!filter || self->columns[filter->column][row] < filter->below, "the filter is broken");
    return scan_distance(self->driver->setup.metric, query, &self->vectors, row);
}

static double tolerance(double distance) {
    return fmax(1e-5 * fabs(distance), 1e-12);
}

static size_t length(const ann_id *ids, size_t k) {
    size_t count = 0;
    while (count < k && ids[count] != ANN_NO_ID) {
        count++;
    }
    return count;
}

static double recall_of(const trial *self, const ann_vectors *query, const ann_id *answer,
                        const ann_id *truth, size_t k, const ann_filter *filter) {
    size_t count = length(truth, k);
    expect(length(answer, k) == count, "the answer has the wrong length");
    if (count == 0) {
        return 1;
    }
    double limit = distance_to(self, query, truth[count - 1], filter);
    double previous = -INFINITY;
    size_t hits = 0;
    for (size_t place = 0; place < count; place++) {
        for (size_t earlier = 0; earlier < place; earlier++) {
            expect(answer[earlier] != answer[place], "the answer repeats an id");
        }
        double distance = distance_to(self, query, answer[place], filter);
        expect(previous <= distance + 100 * tolerance(distance), "the answer is out of order");
        previous = distance;
        hits += distance <= limit + tolerance(limit);
    }
    return (double)hits / (double)count;
}

double trial_recall(const trial *self, const ann_vectors *queries, uint32_t k,
                    const ann_filter *filter) {
    ann_rows rows = rows_of(self, &self->vectors);
    ann_id *truth = scan_nearest(self->driver->setup.metric, &rows, queries, k, filter);
    ann_id *answers = driver_query(self->driver, queries, k, filter);
    double total = 0;
    for (uint64_t i = 0; i < queries->count; i++) {
        ann_vectors query = ann_slice(queries, i, 1);
        total += recall_of(self, &query, answers + i * k, truth + i * k, k, filter);
    }
    free(truth);
    free(answers);
    return total / (double)queries->count;
}

uint64_t trial_distance_count(const trial *self) {
    const ann_counters_v1 *counters = driver_capability(self->driver, ANN_CAPABILITY_COUNTERS);
    uint64_t count = 0;
    counters->read(self->driver->client, &count);
    return count;
}

uint64_t trial_bytes(const trial *self) {
    return self->driver->plugin->get_memory_usage(self->driver->index);
}
