/* Stands in for libFuzzer in `make test`: runs a target on each file that is named, and on the same
 * few mutations of it every time. The input that fails is left in the file named first. */
#include <stdlib.h>

#include "fuzz.h"

enum { MOST_CHANGES = 4, LONGEST_PIECE = 16 };

static gssize draw(GRand *random, size_t end) {
    return g_rand_int_range(random, 0, (int)end);
}

/* Changes a byte, or drops a piece, or repeats one elsewhere. */
static void mutate(GString *input, GRand *random) {
    gssize at = draw(random, input->len);
    gssize length = 1 + draw(random, MIN(LONGEST_PIECE, input->len - at));
    gssize kind = draw(random, 4);
    if (kind == 0) {
        input->str[at] = (char)draw(random, 256);
    } else if (kind == 1) {
        input->str[at] = input->str[draw(random, input->len)];
    } else if (kind == 2) {
        g_string_erase(input, at, length);
    } else {
        g_string_insert_len(input, draw(random, input->len), input->str + at, length);
    }
}

static void run(const GString *input, const char *evidence) {
    remove(evidence);
    g_file_set_contents_full(evidence, input->str, (gssize)input->len, G_FILE_SET_CONTENTS_NONE,
                             0644, NULL);
    /* A copy of the exact size lets ASan see a read past its end. */
    uint8_t *bytes = memcpy(g_malloc(MAX(input->len, 1)), input->str, input->len);
    LLVMFuzzerTestOneInput(bytes, input->len);
    g_free(bytes);
}

static void replay(const char *path, guint64 rounds, const char *evidence) {
    g_autofree char *bytes = NULL;
    size_t count = 0;
    g_assert_true(g_file_get_contents(path, &bytes, &count, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(path));
    for (guint64 round = 0; round <= rounds; round++) {
        g_autoptr(GString) input = g_string_new_len(bytes, (gssize)count);
        for (gssize left = round ? 1 + draw(random, MOST_CHANGES) : 0; left && input->len; left--) {
            mutate(input, random);
        }
        run(input, evidence);
    }
}

int main(int argc, char **argv) {
    guint64 rounds = 0;
    if (argc < 4 || !g_ascii_string_to_unsigned(argv[2], 10, 0, G_MAXUINT32, &rounds, NULL)) {
        fprintf(stderr, "usage: %s EVIDENCE MUTATIONS FILE...\n", argv[0]);
        return ANNB_BAD_INPUT;
    }
    for (int i = 3; i < argc; i++) {
        replay(argv[i], rounds, argv[1]);
    }
    printf("%s: %d inputs, and %d mutations of each\n", argv[0], argc - 3, (int)rounds);
    return remove(argv[1]);
}
