/* The lines of a text file, whatever ends them, in UTF-8 or in UTF-16 with a byte-order mark. */
#ifndef ANNB_DATASET_IMPORT_LINES_H
#define ANNB_DATASET_IMPORT_LINES_H

#include "dataset/import/input.h"

#define ANNB_LONGEST_LINE (16U << 20)
/* This many bytes can be read from a line's NUL onwards. */
#define ANNB_LINE_PADDING 64

typedef struct {
    annb_input *input;
    char *text; /* The current line, which may be changed, or NULL after the last */
    size_t length;
    uint64_t number; /* From 1 */

    char *buffer;
    size_t room;
    size_t start, end; /* Of what is yet to be given out */
    bool follows_return, is_drained;
    GIConv utf16;
    GByteArray *undecoded;
} annb_lines;

/* Passes over the first `skip` lines. */
annb_lines *annb_lines_open(const char *path, uint64_t skip, GError **error);
bool annb_lines_next(annb_lines *lines, GError **error);
void annb_lines_free(annb_lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annb_lines, annb_lines_free)

void annb_lines_blame(const char *path, uint64_t line, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Sets an error that names the file and the current line, and is false. */
#define annb_lines_refuse(lines, error, ...)                                                       \
    (annb_lines_blame((lines)->input->path, (lines)->number, error, __VA_ARGS__), false)

static inline bool annb_is_blank(char character) {
    return character == ' ' || character == '\t';
}

static inline char *annb_skip_blanks(const char *text) {
    while (annb_is_blank(*text)) {
        text++;
    }
    return (char *)text;
}

#endif
