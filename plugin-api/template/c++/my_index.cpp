/* An annb plugin that scans every row. sdk/ann/plugin.h has the rules of each call. */
#include <ann/guard.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace {

struct Index {
    size_t dimension;
    std::vector<float> vectors;
    std::vector<ann_id> ids;

    /* The rows are gone when `fit` returns, so this copies them. */
    void fit(const ann_rows &rows) {
        const auto *values = static_cast<const float *>(rows.vectors->data);
        dimension = rows.vectors->dimension;
        vectors.assign(values, values + rows.vectors->count * dimension);
        ids.assign(rows.ids, rows.ids + rows.vectors->count);
    }

    void search(const float *target, size_t k, ann_id *answer) const {
        std::vector<std::pair<float, ann_id>> ranked;
        ranked.reserve(ids.size());
        for (size_t row = 0; row < ids.size(); row++) {
            float distance = 0;
            for (size_t i = 0; i < dimension; i++) {
                float difference = target[i] - vectors[row * dimension + i];
                distance += difference * difference;
            }
            ranked.emplace_back(distance, ids[row]);
        }
        k = std::min(k, ranked.size());
        std::partial_sort(ranked.begin(), ranked.begin() + k, ranked.end());
        for (size_t place = 0; place < k; place++) {
            answer[place] = ranked[place].second;
        }
    }
};

/* ann::guard turns an exception into the call's error. */
ann_status create(const ann_setup *setup, void **index, ann_message *error) {
    return ann::guard(error, [&] { *index = new Index(); });
}

void destroy(void *index) {
    delete static_cast<Index *>(index);
}

ann_status fit(void *index, const ann_rows *rows, ann_message *error) {
    return ann::guard(error, [&] { static_cast<Index *>(index)->fit(*rows); });
}

ann_status query(void *index, const ann_vectors *queries, uint32_t k, ann_id *ids,
                 ann_message *error) {
    const auto *target = static_cast<const float *>(queries->data);
    return ann::guard(error, [&] { static_cast<Index *>(index)->search(target, k, ids); });
}

} // namespace

const ann_plugin_v1 *ann_plugin_entry(void) {
    static ann_description description;
    description.size = sizeof description;
    description.name = "my_index";
    description.metrics = ANN_EUCLIDEAN;
    description.elements = ANN_F32;

    static ann_plugin_v1 plugin;
    plugin.size = sizeof plugin;
    plugin.abi_version = ANN_ABI_VERSION;
    plugin.description = &description;
    plugin.create = create;
    plugin.destroy = destroy;
    plugin.fit = fit;
    plugin.query = query;
    return &plugin;
}
