/* Tries each separator and decimal mark, and keeps the pair that makes numbers of most digits. */
#include "dataset/import/sample.h"

#include <string.h>

#include "dataset/import/cell.h"

/* Enough is either many records, or a few that are long. */
enum { MANY_RECORDS = 400, FEW_RECORDS = 24, ENOUGH_BYTES = 128 << 10, MOST_BYTES = 8 << 20 };

void annb_sample_free(annb_sample *sample) {
    for (size_t i = 0; i < sample->rows->len; i++) {
        g_free(annb_sample_row(sample, i)->cells);
    }
    g_array_unref(sample->rows);
    g_clear_error(&sample->fault);
    g_free(sample);
}

/* Returns the bytes of its text. */
static size_t keep_row(annb_sample *sample, const annb_field_row *row) {
    size_t bytes = 0;
    for (size_t i = 0; i < row->count; i++) {
        bytes += strlen(row->cells[i]) + 1;
    }
    annb_field_row copy = *row;
    copy.cells = g_malloc0(row->count * sizeof(char *) + bytes + ANNB_NUMBER_PADDING);
    char *text = (char *)(copy.cells + row->count);
    for (size_t i = 0; i < row->count; i++) {
        copy.cells[i] = text;
        text = stpcpy(text, row->cells[i]) + 1;
    }
    g_array_append_val(sample->rows, copy);
    return bytes;
}

static int compare_sizes(const void *left, const void *right) {
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    return (a > b) - (a < b);
}

size_t annb_sample_mode(GArray *sizes) {
    g_array_sort(sizes, compare_sizes);
    const size_t *sorted = (const size_t *)(void *)sizes->data;
    size_t mode = 0;
    for (size_t i = 0, run = 0, longest = 0; i < sizes->len; i++) {
        run = i > 0 && sorted[i] == sorted[i - 1] ? run + 1 : 1;
        if (run >= longest) {
            longest = run;
            mode = sorted[i];
        }
    }
    return mode;
}

static size_t find_width(const annb_sample *sample) {
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < sample->rows->len; i++) {
        const annb_field_row *row = annb_sample_row(sample, i);
        if (!row->has_hash || (i + 1 == sample->rows->len && counts->len == 0)) {
            g_array_append_val(counts, row->count);
        }
    }
    size_t typical = annb_sample_mode(counts);
    size_t width = 0;
    for (size_t i = 0; i < sample->rows->len; i++) {
        const annb_field_row *row = annb_sample_row(sample, i);
        width = row->count == typical ? MAX(width, row->filled) : width;
    }
    return width;
}

static annb_sample *collect(const char *path, const annb_dialect *dialect) {
    annb_sample *sample = g_new0(annb_sample, 1);
    sample->path = path;
    sample->dialect = *dialect;
    sample->rows = g_array_new(FALSE, FALSE, sizeof(annb_field_row));
    g_autoptr(annb_fields) fields = annb_fields_open(path, dialect, &sample->fault);
    size_t bytes = 0;
    while (fields && sample->rows->len < MANY_RECORDS &&
           bytes < (sample->rows->len < FEW_RECORDS ? MOST_BYTES : ENOUGH_BYTES) &&
           annb_fields_next(fields, &sample->fault) && fields->row.count > 0) {
        bytes += keep_row(sample, &fields->row);
    }
    sample->width = find_width(sample);
    return sample;
}

static size_t count_digits(const char *text) {
    size_t digits = 0;
    for (; *text; text++) {
        digits += g_ascii_isdigit(*text);
    }
    return digits;
}

static size_t count_value_digits(const annb_sample *sample, char decimal_mark) {
    size_t digits = 0;
    for (size_t i = 0; i < sample->rows->len; i++) {
        const annb_field_row *row = annb_sample_row(sample, i);
        for (size_t column = 0; column < row->filled; column++) {
            const char *cell = row->cells[column];
            float value;
            /* A whole line of bare numbers only shows that the separator is another. */
            if (annb_cell_is_number(cell, decimal_mark, &value) || annb_cell_opens_vector(cell) ||
                (row->filled > 1 && annb_cell_is_vector(cell, decimal_mark))) {
                digits += count_digits(cell);
            }
        }
    }
    return digits;
}

/* Settles the decimal mark, and says how well the dialect then suits the sample. */
static size_t score(annb_sample *sample) {
    char *mark = &sample->dialect.decimal_mark;
    size_t with_comma = *mark == '.' ? 0 : count_value_digits(sample, ',');
    size_t with_point = *mark == ',' ? 0 : count_value_digits(sample, '.');
    if (!*mark) {
        *mark = with_comma > with_point ? ',' : '.';
    }
    /* Spaces also occur in labels and after other separators, so they must do much better. */
    return MAX(with_comma, with_point) * (sample->dialect.separator == ' ' ? 2 : 3);
}

/* "1,234" is a thousand and more, unless some other number shows the comma to be decimal. */
static bool check_commas(const annb_sample *sample, GError **error) {
    g_autoptr(GRegex) grouped = g_regex_new("^[-+]?[1-9]\\d{0,2},\\d{3}$", G_REGEX_RAW, 0, NULL);
    g_autoptr(GError) doubt = NULL;
    for (size_t i = 0; i < sample->rows->len; i++) {
        const annb_field_row *row = annb_sample_row(sample, i);
        for (size_t column = 0; column < row->filled; column++) {
            const char *cell = row->cells[column];
            if (!strchr(cell, ',') || annb_cell_classify(cell, ',') > ANNB_CELL_VECTOR) {
                continue;
            }
            if (!g_regex_match(grouped, cell, 0, NULL)) {
                return true;
            }
            if (!doubt) {
                annb_lines_blame(sample->path, row->line, &doubt,
                                 "the comma in '%s' may be decimal or group thousands; give "
                                 "--decimal comma, or save the numbers without grouping",
                                 cell);
            }
        }
    }
    return !doubt || annb_refuse(error, "%s", doubt->message);
}

static annb_sample *choose(const char *path, const annb_dialect *asked) {
    annb_sample *best = NULL;
    size_t best_score = 0;
    const char only[] = {asked->separator, '\0'};
    for (const char *separator = asked->separator ? only : ",\t;| "; *separator; separator++) {
        annb_dialect dialect = *asked;
        dialect.separator = *separator;
        annb_sample *sample = collect(path, &dialect);
        size_t points = score(sample);
        annb_sample *loser = sample;
        if (!best || points > best_score) {
            loser = best;
            best = sample;
            best_score = points;
        }
        g_clear_pointer(&loser, annb_sample_free);
    }
    return best;
}

annb_sample *annb_sample_take(const char *path, const annb_dialect *asked, GError **error) {
    g_autoptr(annb_sample) sample = choose(path, asked);
    if (sample->fault) {
        g_propagate_error(error, g_steal_pointer(&sample->fault));
        return NULL;
    }
    if (sample->rows->len == 0) {
        (void)annb_refuse(error, "%s holds no rows", path);
        return NULL;
    }
    bool guessed_comma = !asked->decimal_mark && sample->dialect.decimal_mark == ',';
    return !guessed_comma || check_commas(sample, error) ? g_steal_pointer(&sample) : NULL;
}
