/* Ordinary data of every kind, at the sizes where tiles, chunks and buffers end. */
#include "agreement.h"

static void check_shape(data_kind kind, uint64_t row_count, uint32_t dimension,
                        uint64_t query_count, uint32_t k) {
    ann_vectors rows = ordinary_vectors(kind.element, row_count, dimension, 1);
    ann_vectors queries = ordinary_vectors(kind.element, query_count, dimension, 2);
    assert_agreement(kind.metric, &rows, &queries, k);
    sample_free(&rows);
    sample_free(&queries);
}

START_TEST(small_dimensions) {
    static const uint32_t dimensions[] = {1, 2, 3, 4, 5, 7, 9, 17, 31, 63, 64, 65, 129};
    for (size_t i = 0; i < ANN_COUNT(dimensions); i++) {
        check_shape(kind_at(_i), 70 + 7 * i, dimensions[i], 1 + i, 1 + 2 * (uint32_t)i);
    }
}
END_TEST

START_TEST(large_dimensions) {
    check_shape(kind_at(_i), _i % 4 ? 66 : 20, _i % 4 ? 515 : 4097, 2, 3);
}
END_TEST

START_TEST(few_rows) {
    static const uint32_t counts[] = {1, 2, 63, 64, 65};
    for (size_t i = 0; i < ANN_COUNT(counts); i++) {
        check_shape(kind_at(_i), counts[i], 11, 3, counts[i]);
        check_shape(kind_at(_i), counts[i], 11, 3, counts[i] + 100);
    }
}
END_TEST

START_TEST(many_rows) {
    check_shape(kind_at(_i), 2500, 12, 7, 100);
}
END_TEST

START_TEST(deep_answers) {
    check_shape(kind_at(4 * _i), 15000, 5, 2, 10000);
}
END_TEST

START_TEST(many_queries) {
    check_shape(kind_at(5 * _i), 100, 6, 1501, 4);
}
END_TEST

UNIT_CASE(shapes) {
    tcase_add_loop_test(tests, small_dimensions, 0, KINDS);
    tcase_add_loop_test(tests, large_dimensions, 0, KINDS);
    tcase_add_loop_test(tests, few_rows, 0, KINDS);
    tcase_add_loop_test(tests, many_rows, 0, KINDS);
    tcase_add_loop_test(tests, deep_answers, 0, 5);
    tcase_add_loop_test(tests, many_queries, 0, 4);
}
