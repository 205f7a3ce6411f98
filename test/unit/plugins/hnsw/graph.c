/* What is particular to the graph. */
#include "approximate/trial.h"
#include "unit.h"

const struct trial_subject trial_subject = {
    .candidates_per_effort = 1,
    .rough_recall = 0.8,
    .arguments = {TRIAL_INTEGER("M", 12), TRIAL_INTEGER("efConstruction", 64)},
    .takes_writes = true,
};

enum { K = 10 };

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
    trial *run = trial_build(sample_clusters(ANN_F32, 700, 8, 1),
                             (trial_plan){.argument = TRIAL_INTEGER("M", degrees[_i])});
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

START_TEST(bytes_are_not_widened) {
    enum { ROWS = 500, DIMENSION = 1000 };
    trial *run = trial_build(sample_clusters(ANN_U8, ROWS, DIMENSION, 1),
                             (trial_plan){.metric = ANN_ANGULAR});
    ck_assert_uint_gt(trial_bytes(run), (uint64_t)ROWS * DIMENSION);
    ck_assert_uint_lt(trial_bytes(run), (uint64_t)ROWS * DIMENSION * 3 / 2);
    trial_destroy(run);
}

UNIT_CASE(graph) {
    tcase_add_test(tests, the_graph_spares_most_distances_and_ef_buys_recall);
    tcase_add_loop_test(tests, any_k_and_any_degree_give_full_answers, 0, 3);
    tcase_add_test(tests, bytes_are_not_widened);
}
