/* Lets each file of a unit-test program register its own tests. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <check.h>

TCase *unit_add_case(const char *name);

/* Opens a block that adds tests to `tests`: UNIT_CASE(grid) { tcase_add_test(tests, ...); } */
#define UNIT_CASE(name)                                                                            \
    static void add_##name(TCase *tests);                                                          \
    __attribute__((constructor)) static void register_##name(void) {                               \
        add_##name(unit_add_case(#name));                                                          \
    }                                                                                              \
    static void add_##name(TCase *tests)

#endif
