/* A cluster is the rows that are nearest to one of some seeded rows. */
#include "dataset/column.h"

#include "base/random.h"
#include "dataset/convert.h"

enum { CENTRES = 256, BLOCK_ROWS = 1 << 20 };

static bool assign(const annb_dataset *dataset, const annb_searcher *searcher, int64_t *clusters,
                   GError **error) {
    int64_t positions[CENTRES];
    uint64_t random = 1;
    for (size_t i = 0; i < CENTRES; i++) {
        positions[i] = (int64_t)annb_random_below(&random, dataset->row_count);
    }
    annb_auto_matrix centres = {0};
    bool assigned = annb_convert_gather(&dataset->rows, positions, CENTRES, &centres, error);
    /* By inner product, the few longest centres would take every row. */
    uint32_t metric = dataset->metric == ANN_IP ? ANN_ANGULAR : dataset->metric;
    for (uint64_t first = 0; assigned && first < dataset->row_count; first += BLOCK_ROWS) {
        annb_matrix block =
            annb_matrix_slice(&dataset->rows, first, MIN(BLOCK_ROWS, dataset->row_count - first));
        assigned = searcher->search(searcher->context, metric, &centres, &block, 1,
                                    clusters + first, error);
    }
    return assigned;
}

bool annb_column_of_clusters(const annb_dataset *dataset, uint64_t tags,
                             const annb_searcher *searcher, int64_t *values, GError **error) {
    if (!assign(dataset, searcher, values, error)) {
        return false;
    }
    uint64_t ranks[CENTRES + 1] = {0};
    for (uint64_t row = 0; row < dataset->row_count; row++) {
        ranks[values[row] + 1]++;
    }
    for (size_t cluster = 0; cluster < CENTRES; cluster++) {
        ranks[cluster + 1] += ranks[cluster];
    }
    for (uint64_t row = 0; row < dataset->row_count; row++) {
        values[row] = (int64_t)(ranks[values[row]]++ * tags / dataset->row_count);
    }
    return true;
}
