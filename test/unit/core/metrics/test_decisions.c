/* Simulated measurements: the error rates that `compare` and `tune` claim are the ones they have.
 */
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "metrics/confidence.h"
#include "metrics/ratio.h"
#include "unit.h"

enum { TRIALS = 1000, MOST_ROUNDS = 50 };

static double normal(uint64_t *random) {
    double radius = sqrt(-2 * log(1 - annb_random_real(random)));
    return radius * cos(2 * M_PI * annb_random_real(random));
}

/* The machine's speed swings widely between rounds, and one round in twenty is disturbed. */
static annb_pair draw_round(uint64_t *random, double ratio, double spread) {
    double level = exp(0.2 * normal(random));
    spread *= annb_random_below(random, 20) ? 1 : 3;
    return (annb_pair){{level, level * ratio * exp(spread * normal(random))}};
}

static annb_ratio play(uint64_t *random, double ratio, double spread, double threshold) {
    annb_pair rounds[MOST_ROUNDS];
    annb_ratio found = {0};
    for (size_t count = 1; count <= MOST_ROUNDS; count++) {
        rounds[count - 1] = draw_round(random, ratio, spread);
        found = annb_ratio_of_times(rounds, count, 0);
        if (annb_ratio_is_settled(found, count, threshold)) {
            break;
        }
    }
    return found;
}

static double share_called(const char *verdict, double ratio, double spread) {
    uint64_t random = 3;
    double called = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        called += strcmp(annb_ratio_verdict(play(&random, ratio, spread, 0)), verdict) == 0;
    }
    return called / TRIALS;
}

START_TEST(equals_are_seldom_parted_at_any_noise) {
    static const double spreads[] = {0.003, 0.02, 0.1, 0.5};
    ck_assert_double_ge(share_called("not distinguishable", 1, spreads[_i]), 0.95);
}

START_TEST(five_percent_is_caught_in_either_direction) {
    ck_assert_double_ge(share_called("slower", 0.95, 0.03), 0.95);
    ck_assert_double_ge(share_called("faster", 1 / 0.95, 0.03), 0.95);
}

START_TEST(the_gate_seldom_fails_at_the_threshold_and_does_below_it) {
    uint64_t random = 3;
    int failed_at = 0;
    int failed_below = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        failed_at += play(&random, 0.9, 0.03, 0.9).high < 0.9;
        failed_below += play(&random, 0.85, 0.03, 0.9).high < 0.9;
    }
    ck_assert_int_le(failed_at, TRIALS / 40);
    ck_assert_int_ge(failed_below, TRIALS * 95 / 100);
}

START_TEST(the_interval_holds_at_every_count_at_once) {
    uint64_t random = 3;
    int ever_missed = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[MOST_ROUNDS];
        bool missed = false;
        for (size_t count = 1; count <= MOST_ROUNDS; count++) {
            values[count - 1] = normal(&random);
            annb_moments moments = annb_confidence_moments(values, count);
            missed |= fabs(moments.mean) > annb_confidence_radius(moments.deviation, count);
        }
        ever_missed += missed;
    }
    ck_assert_int_le(ever_missed, TRIALS / 20);
    ck_assert_int_ge(ever_missed, TRIALS / 100);
}

START_TEST(two_rounds_give_no_interval_and_a_shared_error_never_shrinks) {
    annb_pair rounds[MOST_ROUNDS];
    for (int i = 0; i < MOST_ROUNDS; i++) {
        rounds[i] = (annb_pair){{2, 1}};
    }
    annb_ratio early = annb_ratio_of_rounds(rounds, 2, 0);
    ck_assert_double_eq_tol(early.value, 0.5, 1e-12);
    ck_assert_double_nan(early.high);
    ck_assert_str_eq(annb_ratio_verdict(early), "not distinguishable");
    ck_assert_double_eq_tol(annb_ratio_of_rounds(rounds, MOST_ROUNDS, 0.1).high, 0.608, 0.001);
}

START_TEST(neither_a_slow_spell_nor_one_stall_moves_a_pair) {
    const annb_pair repeats[] = {{{1, 1.05}}, {{3, 3.15}}, {{1, 20}}, {{1, 1.05}}, {{1, 1.05}}};
    annb_pair typical = annb_pairs_typical(repeats, 5);
    ck_assert_double_eq_tol(typical.side[0], 1, 1e-12);
    ck_assert_double_eq_tol(typical.side[1], 1.05, 1e-12);
}

enum { QUERIES = 500 };

/* Most queries are easy and a few are hard, for a mean of 0.95. */
static annb_moments draw_recalls(uint64_t *random) {
    double recalls[QUERIES];
    for (int i = 0; i < QUERIES; i++) {
        recalls[i] =
            annb_random_below(random, 4) ? 1 : 1 - 0.1 * (double)annb_random_below(random, 5);
    }
    return annb_confidence_moments(recalls, QUERIES);
}

START_TEST(the_interval_and_the_margin_of_a_recall_hold_19_times_in_20) {
    uint64_t random = 3;
    double covered = 0;
    double kept = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        annb_moments tried = draw_recalls(&random);
        annb_interval interval =
            annb_confidence_recall(tried.mean, tried.deviation / sqrt(QUERIES), QUERIES);
        covered += interval.low <= 0.95 && 0.95 <= interval.high;
        kept += draw_recalls(&random).mean >=
                tried.mean - annb_confidence_margin(QUERIES, QUERIES) * tried.deviation;
    }
    ck_assert_double_eq_tol(covered / TRIALS, 0.95, 0.02);
    ck_assert_double_eq_tol(kept / TRIALS, 0.95, 0.02);
}

START_TEST(perfect_answers_to_a_few_queries_promise_little) {
    annb_interval interval = annb_confidence_recall(1, 0, 20);
    ck_assert_double_eq_tol(interval.low, 0.839, 0.001);
    ck_assert_double_eq(interval.high, 1);
}

UNIT_CASE(decisions) {
    tcase_add_loop_test(tests, equals_are_seldom_parted_at_any_noise, 0, 4);
    tcase_add_test(tests, five_percent_is_caught_in_either_direction);
    tcase_add_test(tests, the_gate_seldom_fails_at_the_threshold_and_does_below_it);
    tcase_add_test(tests, the_interval_holds_at_every_count_at_once);
    tcase_add_test(tests, two_rounds_give_no_interval_and_a_shared_error_never_shrinks);
    tcase_add_test(tests, neither_a_slow_spell_nor_one_stall_moves_a_pair);
    tcase_add_test(tests, the_interval_and_the_margin_of_a_recall_hold_19_times_in_20);
    tcase_add_test(tests, perfect_answers_to_a_few_queries_promise_little);
}
