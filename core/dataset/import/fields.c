/* Cuts lines at their separators in place, and leaves records with quoted fields to libcsv. */
#include "dataset/import/fields.h"

#include <string.h>

#include "dataset/dataset.h"
#include "dataset/import/cell.h"

enum { MOST_FIELDS = 2 * ANNB_MOST_DIMENSIONS, CSV_GROWTH_BYTES = 64 << 10 };

annb_fields *annb_fields_open(const char *path, const annb_dialect *dialect, GError **error) {
    annb_lines *lines = annb_lines_open(path, dialect->skipped_lines, error);
    if (!lines) {
        return NULL;
    }
    annb_fields *fields = g_new(annb_fields, 1);
    *fields = (annb_fields){.lines = lines,
                            .row.cells = g_new(char *, MOST_FIELDS + 1),
                            .dialect = *dialect,
                            .unquoted = g_string_new(NULL)};
    csv_init(&fields->parser, CSV_STRICT);
    csv_set_delim(&fields->parser, (unsigned char)dialect->separator);
    csv_set_blk_size(&fields->parser, CSV_GROWTH_BYTES);
    return fields;
}

void annb_fields_free(annb_fields *fields) {
    annb_lines_free(fields->lines);
    csv_free(&fields->parser);
    g_string_free(fields->unquoted, TRUE);
    g_free(fields->row.cells);
    g_free(fields);
}

static inline void add_cell(annb_field_row *row, char *start, char *end) {
    while (end > start && (unsigned char)end[-1] <= ' ') {
        end--;
    }
    *end = '\0';
    while (start < end && (unsigned char)*start <= ' ') {
        start++;
    }
    row->cells[row->count++] = start;
}

/* People do not quote "[1,2]" when they type it. */
static char *skip_brackets(char *cell) {
    char *opening = annb_skip_blanks(cell);
    bool is_bracket = *opening == '[' || *opening == '{';
    return is_bracket && annb_cell_opens_vector(opening) ? opening + strcspn(opening, "]}") : cell;
}

static void cut(annb_field_row *row, char *line, char separator, bool has_brackets) {
    for (char *cell = line; row->count <= MOST_FIELDS;) {
        if (separator == ' ' && !*(cell = annb_skip_blanks(cell))) {
            return;
        }
        char *from = has_brackets ? skip_brackets(cell) : cell;
        char *end = separator == ' ' ? from + strcspn(from, " \t") : strchrnul(from, separator);
        bool is_last = !*end;
        add_cell(row, cell, end);
        if (is_last) {
            return;
        }
        cell = end + 1;
    }
}

/* A quote within a field, as in `5" disk`, is only a character. */
static bool has_quoted_field(const char *line, char separator) {
    for (const char *quote = strchr(line, '"'); quote; quote = strchr(quote + 1, '"')) {
        const char *before = quote;
        while (before > line && before[-1] == ' ') {
            before--;
        }
        if (before == line || before[-1] == separator) {
            return true;
        }
    }
    return false;
}

static void on_field(void *text, size_t length, void *context) {
    annb_fields *fields = context;
    g_string_append_c(g_string_append_len(fields->unquoted, text, (gssize)length), '\0');
}

static void on_record(int terminator, void *context) {
    ((annb_fields *)context)->record_ended = true;
}

static bool feed(annb_fields *fields, const char *text, size_t length) {
    return csv_parse(&fields->parser, text, length, on_field, on_record, fields) == length;
}

/* A quoted field may go on over several lines. */
static bool unquote(annb_fields *fields, GError **error) {
    annb_lines *lines = fields->lines;
    g_string_truncate(fields->unquoted, 0);
    fields->record_ended = false;
    for (size_t total = 0; lines->text && (total += lines->length + 1) <= ANNB_LONGEST_LINE;) {
        if (!feed(fields, lines->text, lines->length) || !feed(fields, "\n", 1)) {
            break;
        }
        if (fields->record_ended) {
            return true;
        }
        if (!annb_lines_next(lines, error)) {
            return false;
        }
    }
    annb_lines_blame(lines->input->path, fields->row.line, error,
                     "a quote is stray or never closed; --no-quotes reads quotes as plain text");
    return false;
}

static void cut_unquoted(annb_fields *fields) {
    size_t length = fields->unquoted->len;
    g_string_append_len(fields->unquoted, (char[ANNB_NUMBER_PADDING]){0}, ANNB_NUMBER_PADDING);
    char *cell = fields->unquoted->str;
    while (cell < fields->unquoted->str + length && fields->row.count <= MOST_FIELDS) {
        char *end = cell + strlen(cell);
        add_cell(&fields->row, cell, end);
        cell = end + 1;
    }
}

static bool read_record(annb_fields *fields, GError **error) {
    annb_field_row *row = &fields->row;
    char *line = fields->lines->text;
    char separator = fields->dialect.separator;
    row->line = fields->lines->number;
    row->has_hash = *annb_skip_blanks(line) == '#';
    if (fields->dialect.ignores_quotes || separator == ' ' || !has_quoted_field(line, separator)) {
        bool has_brackets = strchr(line, '[') || strchr(line, '{');
        cut(row, line, separator, has_brackets && !fields->dialect.ignores_brackets);
    } else if (unquote(fields, error)) {
        cut_unquoted(fields);
    } else {
        return false;
    }
    for (row->filled = row->count; row->filled > 0 && !*row->cells[row->filled - 1];) {
        row->filled--;
    }
    return row->count <= MOST_FIELDS ||
           annb_lines_refuse(fields->lines, error, "more than %d fields", MOST_FIELDS);
}

bool annb_fields_next(annb_fields *fields, GError **error) {
    for (;;) {
        fields->row.count = fields->row.filled = 0;
        if (!annb_lines_next(fields->lines, error) ||
            (fields->lines->text && !read_record(fields, error))) {
            return false;
        }
        if (!fields->lines->text || fields->row.filled > 0) {
            return true;
        }
        fields->empty_rows += fields->row.count > 1;
    }
}
