/* An annb plugin that scans every row. sdk/ann/plugin.h has the rules of each call. */
#include <ann/sdk.h>
#include <stdlib.h>

typedef struct {
    size_t count, dimension;
    float *vectors, *best; /* `best` is the scratch space of the one client */
    ann_id *ids;
} flat_index;

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    *index = calloc(1, sizeof(flat_index));
    return *index ? ANN_OK : ann_fail(error, ANN_OUT_OF_MEMORY, "no room for the index");
}

static void destroy(void *index) {
    flat_index *self = index;
    free(self->vectors);
    free(self->best);
    free(self->ids);
    free(self);
}

/* The rows are gone when this returns, so it copies them. */
static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    flat_index *self = index;
    self->count = rows->vectors->count;
    self->dimension = rows->vectors->dimension;
    self->vectors = malloc(self->count * rows->vectors->row_bytes);
    self->ids = malloc(self->count * sizeof(ann_id));
    self->best = malloc(self->count * sizeof(float));
    if (!self->vectors || !self->ids || !self->best) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "no room for %zu rows", self->count);
    }
    memcpy(self->vectors, rows->vectors->data, self->count * rows->vectors->row_bytes);
    memcpy(self->ids, rows->ids, self->count * sizeof(ann_id));
    return ANN_OK;
}

static ann_status query(void *index, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    const flat_index *self = index;
    const float *target = queries->data;
    float *best = self->best;
    for (size_t row = 0; row < self->count; row++) {
        float distance = 0;
        for (size_t i = 0; i < self->dimension; i++) {
            float difference = target[i] - self->vectors[row * self->dimension + i];
            distance += difference * difference;
        }
        if (row >= k && distance >= best[k - 1]) {
            continue;
        }
        size_t place = row < k ? row : k - 1;
        for (; place > 0 && best[place - 1] > distance; place--) {
            best[place] = best[place - 1];
            ids[place] = ids[place - 1];
        }
        best[place] = distance;
        ids[place] = self->ids[row];
    }
    return ANN_OK;
}

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_description description = {.size = sizeof description,
                                                .name = "my_index",
                                                .metrics = ANN_EUCLIDEAN,
                                                .elements = ANN_F32};
    static const ann_plugin_v1 plugin = {.size = sizeof plugin,
                                         .abi_version = ANN_ABI_VERSION,
                                         .description = &description,
                                         .create = create,
                                         .destroy = destroy,
                                         .fit = fit,
                                         .query = query};
    return &plugin;
}
