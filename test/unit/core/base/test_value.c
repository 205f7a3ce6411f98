/* Value trees, their JSON and their hashes. */
#include <math.h>

#include "base/hash.h"
#include "base/json.h"
#include "unit.h"

static ann_value parse(const char *text) {
    ann_value value = annb_value_null();
    ck_assert(annb_json_read(text, &value, NULL));
    return value;
}

START_TEST(putting_replaces_and_keeps_the_order) {
    annb_auto_value map = parse("{\"a\": [1], \"b\": \"x\"}");
    annb_auto_value before = annb_value_copy(&map);
    annb_put_real(&map, "a", -INFINITY);
    annb_put_text(&map, "c", "bad \xff byte");
    g_autofree char *now = annb_json_write(&map, ANNB_JSON_LINE);
    g_autofree char *then = annb_json_write(&before, ANNB_JSON_LINE);
    ck_assert_str_eq(now, "{\"a\": \"-inf\", \"b\": \"x\", \"c\": \"bad \xef\xbf\xbd byte\"}");
    ck_assert_str_eq(then, "{\"a\": [1], \"b\": \"x\"}");
}
END_TEST

START_TEST(hashes_follow_meaning) {
    static const struct {
        const char *one, *other;
        bool equal;
    } pairs[] = {
        {"{\"a\": 1, \"b\": 2}", "{\"b\": 2.0, \"a\": 1}", true},
        {"[[1.5], [2]]", "[[1], [5.2]]", false},
        {"[0.1]", "[0.10000000000000002]", false},
        {"[1]", "[\"1\"]", false},
    };
    for (size_t i = 0; i < ANN_COUNT(pairs); i++) {
        annb_auto_value one = parse(pairs[i].one);
        annb_auto_value other = parse(pairs[i].other);
        ck_assert_int_eq(strcmp(annb_hash_value(&one).hex, annb_hash_value(&other).hex) == 0,
                         pairs[i].equal);
    }
}
END_TEST

START_TEST(suggestions_name_the_nearest_or_all) {
    static const char *const names[] = {"ef_search", "M", "nprobe", NULL};
    g_autofree char *near = annb_error_suggest("ef_serach", names);
    g_autofree char *far = annb_error_suggest("temperature", names);
    ck_assert_str_eq(near, "; did you mean 'ef_search'?");
    ck_assert_str_eq(far, "; choose from 'ef_search', 'M', 'nprobe'");
}
END_TEST

UNIT_CASE(value) {
    tcase_add_test(tests, putting_replaces_and_keeps_the_order);
    tcase_add_test(tests, hashes_follow_meaning);
    tcase_add_test(tests, suggestions_name_the_nearest_or_all);
}
