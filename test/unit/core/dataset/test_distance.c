/* Reference distances against plain formulas, at the edges of float64, and bit for bit. */
#include <float.h>
#include <math.h>

#include "base/random.h"
#include "dataset/distance.h"
#include "dataset/element.h"
#include "fixture.h"

static const uint32_t number_elements[] = {ANN_F32, ANN_F64, ANN_F16, ANN_I8, ANN_U8};

static double between(uint32_t metric, const ann_vectors *vectors, uint64_t one, int64_t other) {
    double distance = 0;
    annb_distance_to_rows(metric, vectors, one, vectors, &other, 1, &distance);
    return distance;
}

/* The two rows lie one after the other. */
static double of_doubles(uint32_t metric, const double *pair, uint32_t dimension) {
    annb_matrix matrix = {.data.data = (void *)pair};
    annb_matrix_shape(&matrix, ANN_F64, 2, dimension);
    return between(metric, &matrix.vectors, 0, 1);
}

START_TEST(numbers_follow_the_formulas) {
    for (uint32_t dimension = 3; dimension < 70; dimension++) {
        annb_auto_matrix pair = fixture_vectors(number_elements[_i], 2, dimension, dimension);
        double wide[2 * 70];
        annb_element_widen(pair.vectors.element, pair.vectors.data, 2 * (size_t)dimension, wide);
        double product = 0;
        double squares[2] = {0};
        for (uint32_t i = 0; i < dimension; i++) {
            product += wide[i] * wide[dimension + i];
            squares[0] += wide[i] * wide[i];
            squares[1] += wide[dimension + i] * wide[dimension + i];
        }
        ck_assert(between(ANN_EUCLIDEAN, &pair.vectors, 0, 1) ==
                  sqrt(squares[0] + squares[1] - 2 * product));
        ck_assert(between(ANN_IP, &pair.vectors, 0, 1) == -product);
        ck_assert_double_eq_tol(between(ANN_ANGULAR, &pair.vectors, 0, 1),
                                1 - product / sqrt(squares[0] * squares[1]), 1e-15);
    }
}

START_TEST(sums_keep_their_order) {
    enum { LANES = 16, DIMENSION = 5 * LANES };
    double pair[2 * DIMENSION];
    uint64_t seed = _i;
    for (size_t i = 0; i < G_N_ELEMENTS(pair); i++) {
        pair[i] = annb_random_real(&seed) - 0.5;
    }
    double lanes[LANES] = {0};
    for (size_t i = 0; i < DIMENSION; i++) {
        lanes[i % LANES] += pair[i] * pair[DIMENSION + i];
    }
    for (size_t i = 0; i < 4; i++) {
        lanes[i] = (lanes[i] + lanes[4 + i]) + (lanes[8 + i] + lanes[12 + i]);
    }
    ck_assert(of_doubles(ANN_IP, pair, DIMENSION) ==
              -((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])));
}

START_TEST(extremes_neither_overflow_nor_vanish) {
    static const double scales[] = {0x1p1000, 0x1p520, 0x1p-540, 0x1p-1060};
    double s = scales[_i];
    ck_assert(of_doubles(ANN_EUCLIDEAN, (double[]){3 * s, 0, 0, 4 * s}, 2) == 5 * s);
    ck_assert_double_eq_tol(of_doubles(ANN_ANGULAR, (double[]){s, 0, 3 * s, 4 * s}, 2), 0.4, 1e-15);
    ck_assert_double_eq_tol(of_doubles(ANN_ANGULAR, (double[]){1, 0, 3 * s, 4 * s}, 2), 0.4, 1e-15);
    ck_assert(of_doubles(ANN_IP, (double[]){s, s, s, -s}, 2) == 0);
}

START_TEST(edge_cases_are_as_specified) {
    ck_assert(of_doubles(ANN_EUCLIDEAN, (double[]){1e15, 1e15 + 1}, 1) == 1);
    ck_assert(of_doubles(ANN_EUCLIDEAN, (double[]){DBL_MAX, -DBL_MAX}, 1) == DBL_MAX);
    ck_assert(of_doubles(ANN_EUCLIDEAN, (double[]){7, 7}, 1) == 0);
    ck_assert(of_doubles(ANN_ANGULAR, (double[]){0, 0, 1, 2}, 2) == 1);
    ck_assert(of_doubles(ANN_ANGULAR, (double[]){1, 2, 0, 0}, 2) == 1);
    ck_assert(of_doubles(ANN_ANGULAR, (double[]){1, 1, 1, 1, 1, 1}, 3) == 0);
    annb_auto_matrix rows = fixture_vectors(ANN_F32, 2, 4, 1);
    ck_assert(isinf(between(ANN_IP, &rows.vectors, 0, ANN_NO_ID)));
}

START_TEST(bits_and_sets_are_counted) {
    for (uint32_t dimension = 1; dimension < 140; dimension++) {
        annb_auto_matrix bits = fixture_vectors(ANN_BITS, 2, dimension, dimension);
        annb_auto_matrix sets = fixture_vectors(ANN_SETS, 2, dimension, dimension);
        double common = 0;
        double all = 0;
        for (uint32_t i = 0; i < dimension; i++) {
            bool one = annb_element_bit(ann_row(&bits.vectors, 0), i);
            bool other = annb_element_bit(ann_row(&bits.vectors, 1), i);
            common += one && other;
            all += one || other;
        }
        double jaccard = all > 0 ? 1 - common / all : 1;
        ck_assert(between(ANN_HAMMING, &bits.vectors, 0, 1) == (all - common) / dimension);
        ck_assert(between(ANN_JACCARD, &bits.vectors, 0, 1) == jaccard);
        ck_assert(between(ANN_JACCARD, &sets.vectors, 0, 1) == jaccard);
    }
}

START_TEST(every_half_widens_exactly) {
    uint32_t right = 0;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t half = (uint16_t)bits;
        int exponent = half >> 10 & 31;
        double size = ldexp((half & 1023) + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
        double wide = 0;
        annb_element_widen(ANN_F16, &half, 1, &wide);
        bool finite = annb_element_find_nonfinite(ANN_F16, &half, 1) == 1;
        right += exponent == 31 ? !finite : finite && wide == (half >> 15 ? -size : size);
    }
    ck_assert_uint_eq(right, UINT16_MAX + 1);
}

START_TEST(the_first_nonfinite_number_is_found) {
    enum { COUNT = 101 };
    for (size_t bad = 0; bad <= COUNT; bad++) {
        float singles[COUNT];
        double doubles[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            singles[i] = i < bad ? -FLT_MAX : i % 2 ? NAN : -INFINITY;
            doubles[i] = i < bad ? -DBL_MAX : singles[i];
        }
        ck_assert_uint_eq(annb_element_find_nonfinite(ANN_F32, singles, COUNT), bad);
        ck_assert_uint_eq(annb_element_find_nonfinite(ANN_F64, doubles, COUNT), bad);
    }
}

UNIT_CASE(distance) {
    tcase_add_loop_test(tests, numbers_follow_the_formulas, 0, G_N_ELEMENTS(number_elements));
    tcase_add_loop_test(tests, sums_keep_their_order, 0, 8);
    tcase_add_loop_test(tests, extremes_neither_overflow_nor_vanish, 0, 4);
    tcase_add_test(tests, edge_cases_are_as_specified);
    tcase_add_test(tests, bits_and_sets_are_counted);
    tcase_add_test(tests, every_half_widens_exactly);
    tcase_add_test(tests, the_first_nonfinite_number_is_found);
}
