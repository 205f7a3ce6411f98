/* Searches on every metric, element, instruction set and shape, with and without a filter. */
#include "common/isa.h"
#include "trial.h"
#include "unit.h"

enum { K = 10, QUERIES = 30 };

static const struct {
    uint32_t metric, element;
} kinds[] = {
    {ANN_EUCLIDEAN, ANN_F32}, {ANN_ANGULAR, ANN_F32},  {ANN_IP, ANN_F32}, {ANN_EUCLIDEAN, ANN_U8},
    {ANN_ANGULAR, ANN_U8},    {ANN_IP, ANN_U8},        {ANN_IP, ANN_I8},  {ANN_EUCLIDEAN, ANN_I8},
    {ANN_ANGULAR, ANN_I8},    {ANN_HAMMING, ANN_BITS},
};

static double recall_on_clusters(size_t kind, uint64_t rows, uint32_t dimension, int64_t ef) {
    uint32_t element = kinds[kind].element;
    trial *run = trial_build(sample_clusters(element, rows, dimension, 1),
                             (trial_plan){.metric = kinds[kind].metric});
    ann_vectors queries = sample_clusters(element, dimension > 1000 ? 3 : QUERIES, dimension, 2);
    trial_set_ef(run, ef);
    double recall = trial_recall(run, &queries, K, NULL);
    sample_free(&queries);
    trial_destroy(run);
    return recall;
}

START_TEST(every_kind_is_found_on_every_instruction_set) {
    for (int set = 0; set < ISA_COUNT; set++) {
        if (driver_use_isa(set)) {
            ck_assert_double_ge(recall_on_clusters(_i, 400, 37, 100), 0.999);
        }
    }
}

START_TEST(every_kind_takes_any_dimension) {
    static const uint32_t dimensions[] = {1, 2, 3, 56, 57, 64, 4096};
    for (size_t i = 0; i < ANN_COUNT(dimensions); i++) {
        uint64_t rows = dimensions[i] > 1000 ? 70 : 200;
        double recall = recall_on_clusters(_i, rows, dimensions[i], (int64_t)rows / 2);
        ck_assert_msg(recall >= 0.999, "recall %g in %u dimensions", recall, dimensions[i]);
    }
}

START_TEST(tiny_sets_are_given_whole) {
    for (uint64_t rows = 1; rows <= K + 2; rows++) {
        ck_assert_double_eq(recall_on_clusters(_i, rows, 5, 1), 1);
    }
}

START_TEST(the_graph_spares_most_distances_and_ef_buys_recall) {
    enum { ROWS = 6000 };
    trial *run = trial_build(sample_clusters(ANN_F32, ROWS, 24, 1), (trial_plan){.threads = 3});
    ann_vectors queries = sample_clusters(ANN_F32, 100, 24, 2);
    trial_set_ef(run, 1);
    double lowest = trial_recall(run, &queries, K, NULL);
    trial_set_ef(run, K);
    ck_assert_double_eq(trial_recall(run, &queries, K, NULL), lowest);
    ck_assert_double_gt(lowest, 0.75);
    ck_assert_double_lt(lowest, 0.99);
    trial_set_ef(run, 120);
    ck_assert_double_ge(trial_recall(run, &queries, K, NULL), 0.999);
    ck_assert_uint_gt(trial_distance_count(run), queries.count * 120);
    ck_assert_uint_lt(trial_distance_count(run), queries.count * ROWS / 6);
    sample_free(&queries);
    trial_destroy(run);
}

START_TEST(any_k_and_any_degree_give_full_answers) {
    static const int64_t degrees[] = {2, 5, 256};
    trial *run =
        trial_build(sample_clusters(ANN_F32, 700, 8, 1), (trial_plan){.degree = degrees[_i]});
    ann_vectors queries = sample_clusters(ANN_F32, 5, 8, 2);
    trial_set_ef(run, 300);
    ck_assert_double_eq(trial_recall(run, &queries, 1, NULL), 1);
    ck_assert_double_ge(trial_recall(run, &queries, 100, NULL), 0.99);
    ck_assert_double_eq(trial_recall(run, &queries, 1000, NULL), 1);
    trial_set_ef(run, 1000000);
    ck_assert_double_eq(trial_recall(run, &queries, K, NULL), 1);
    sample_free(&queries);
    trial_destroy(run);
}

START_TEST(filters_of_any_selectivity_give_full_answers) {
    enum { ROWS = 8000 };
    static const ann_filter filters[] = {
        {SPREAD_COLUMN, INT64_MAX}, {SPREAD_COLUMN, 50},    {SPREAD_COLUMN, 10},
        {SPREAD_COLUMN, 1},         {SPREAD_COLUMN, 0},     {CLUSTERED_COLUMN, 1},
        {CLUSTERED_COLUMN, -1},     {CLUSTERED_COLUMN, -4}, {CLUSTERED_COLUMN, INT64_MIN},
    };
    trial *run = trial_build(sample_clusters(ANN_F32, ROWS, 8, 1), (trial_plan){0});
    ann_vectors queries = sample_clusters(ANN_F32, QUERIES, 8, 2);
    for (size_t i = 0; i < ANN_COUNT(filters); i++) {
        trial_set_ef(run, 32);
        ck_assert_double_ge(trial_recall(run, &queries, K, &filters[i]), 0.97);
        ck_assert_uint_lt(trial_distance_count(run), QUERIES * ROWS / 5);
    }
    sample_free(&queries);
    trial_destroy(run);
}

START_TEST(bytes_are_not_widened) {
    enum { ROWS = 500, DIMENSION = 1000 };
    trial *run = trial_build(sample_clusters(ANN_U8, ROWS, DIMENSION, 1),
                             (trial_plan){.metric = ANN_ANGULAR});
    ck_assert_uint_gt(trial_bytes(run), (uint64_t)ROWS * DIMENSION);
    ck_assert_uint_lt(trial_bytes(run), (uint64_t)ROWS * DIMENSION * 3 / 2);
    trial_destroy(run);
}

UNIT_CASE(search) {
    tcase_add_loop_test(tests, every_kind_is_found_on_every_instruction_set, 0, ANN_COUNT(kinds));
    tcase_add_loop_test(tests, every_kind_takes_any_dimension, 0, ANN_COUNT(kinds));
    tcase_add_loop_test(tests, tiny_sets_are_given_whole, 0, ANN_COUNT(kinds));
    tcase_add_test(tests, the_graph_spares_most_distances_and_ef_buys_recall);
    tcase_add_loop_test(tests, any_k_and_any_degree_give_full_answers, 0, 3);
    tcase_add_test(tests, filters_of_any_selectivity_give_full_answers);
    tcase_add_test(tests, bytes_are_not_widened);
}
