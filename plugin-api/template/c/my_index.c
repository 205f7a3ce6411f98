/* An annb plugin that scans every row. sdk/ann/plugin.h has the rules of each call. */
#include <ann/sdk.h>
#include <stdlib.h>

typedef struct {
    size_t count;
    float *data;  /* The vectors follow the ids, and scratch space follows them */
    ann_id ids[]; /* All is one block, so `free` destroys the index */
} flat_index;

static ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    size_t row_bytes = sizeof(ann_id) + (1 + setup->dimension) * sizeof(float);
    *index = malloc(sizeof(flat_index) + setup->row_count * row_bytes);
    return *index ? ANN_OK : ann_fail(error, ANN_OUT_OF_MEMORY, "no room for the rows");
}

static ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    flat_index *self = index;
    size_t count = self->count = rows->vectors->count;
    memcpy(self->ids, rows->ids, count * sizeof(ann_id)); /* The rows are gone after this call */
    self->data = memcpy(self->ids + count, rows->vectors->data, count * rows->vectors->row_bytes);
    return ANN_OK;
}

static ann_status query(void *index, const ann_vectors *queries, uint32_t k, ann_id *ids,
                        ann_message *error) {
    const flat_index *self = index;
    const float *target = queries->data, *vector = self->data;
    float *best = self->data + self->count * queries->dimension; /* The answer's distances */
    for (size_t row = 0; row < self->count; row++, vector += queries->dimension) {
        float distance = 0;
        for (size_t i = 0; i < queries->dimension; i++) {
            distance += (target[i] - vector[i]) * (target[i] - vector[i]);
        }
        if (row < k || distance < best[k - 1]) {
            size_t place = row < k ? row : k - 1;
            for (; place > 0 && best[place - 1] > distance; place--) {
                best[place] = best[place - 1];
                ids[place] = ids[place - 1];
            }
            best[place] = distance;
            ids[place] = self->ids[row];
        }
    }
    return ANN_OK;
}

static const ann_description description = {
    .size = sizeof description, .name = "my_index", .metrics = ANN_EUCLIDEAN, .elements = ANN_F32};

const ann_plugin_v1 *ann_plugin_entry(void) {
    static const ann_plugin_v1 plugin = {.size = sizeof plugin,
                                         .abi_version = ANN_ABI_VERSION,
                                         .description = &description,
                                         .create = create,
                                         .destroy = free,
                                         .fit = fit,
                                         .query = query};
    return &plugin;
}
