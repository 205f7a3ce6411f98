/* Runs the cases that the program's files registered. */
#include <errno.h>

#include "unit.h"

enum { TIMEOUT_SECONDS = 300 };

static Suite *suite;

TCase *unit_add_case(const char *name) {
    if (!suite) {
        suite = suite_create(program_invocation_short_name);
    }
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    suite_add_tcase(suite, tests);
    return tests;
}

int main(void) {
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner) > 0 || srunner_ntests_run(runner) == 0;
    srunner_free(runner);
    return failed;
}
