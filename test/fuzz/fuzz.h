/* What the fuzz targets share. Each target is linked with libFuzzer or with replay.c. */
#ifndef ANNB_TEST_FUZZ_H
#define ANNB_TEST_FUZZ_H

#include "base/error.h"
#include "base/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

/* A name in a private folder that goes when the program ends. The text is never to be freed. */
const char *fuzz_path(const char *name);
/* Writes a file of that name, and returns its path. */
const char *fuzz_file(const char *name, const void *bytes, size_t count);

/* Asserts that a call either succeeded or told why not, clears the error, and returns `done`. */
static inline bool fuzz_outcome(bool done, GError **error) {
    if (done) {
        g_assert_no_error(*error);
    } else {
        g_assert(*error && (*error)->code == ANNB_BAD_INPUT && *(*error)->message);
    }
    g_clear_error(error);
    return done;
}

/* Asserts that the two are the same as JSON. */
void fuzz_assert_equal(const ann_value *one, const ann_value *other);

#endif
