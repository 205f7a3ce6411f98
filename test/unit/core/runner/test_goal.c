/* How `tune` ranks a server that does not tell its size. */
#include <math.h>

#include "runner/tune/goal.h"
#include "unit.h"

START_TEST(an_unknown_size_is_neither_the_least_nor_within_a_limit) {
    const annb_goal goals[] = {{0.9, 1, ANNB_LEAST_SIZE, INFINITY, INFINITY, INFINITY},
                               {0.9, 1, ANNB_MOST_QPS, 2e9, INFINITY, INFINITY}};
    const annb_goal *goal = &goals[_i];
    annb_auto_value unknown = annb_value_map();
    annb_put_real(&unknown, "recall", 0.95);
    annb_auto_value known = annb_value_copy(&unknown);
    annb_put_real(&known, "index_bytes", 1e9);
    ck_assert_double_gt(annb_goal_merit(goal, &known, 10, true),
                        annb_goal_merit(goal, &unknown, 1000, true));
    annb_auto_value none = annb_goal_shortfalls(goal, &known);
    annb_auto_value shortfalls = annb_goal_shortfalls(goal, &unknown);
    ck_assert_uint_eq(none.count, 0);
    ck_assert_uint_eq(shortfalls.count, goal->objective == ANNB_MOST_QPS);
}

UNIT_CASE(goal) {
    tcase_add_loop_test(tests, an_unknown_size_is_neither_the_least_nor_within_a_limit, 0, 2);
}
