/* Reads CSV, TSV and their kin. */
#include <inttypes.h>

#include "dataset/import/guess.h"
#include "dataset/import/reader.h"

typedef struct {
    annb_reader reader;
    annb_fields *fields;
    annb_columns columns;
    annb_census *censuses;
    GArray *chosen, *kept;
    GArray *empty; /* Columns that were left out because the sample had nothing in them */
    uint64_t first_line;
    bool has_header;
} table_reader;

static void close_table(annb_reader *reader) {
    table_reader *table = (table_reader *)reader;
    g_clear_pointer(&table->fields, annb_fields_free);
    g_clear_pointer(&table->chosen, g_array_unref);
    g_clear_pointer(&table->kept, g_array_unref);
    g_clear_pointer(&table->empty, g_array_unref);
    g_strfreev(table->columns.names);
    g_free(table->censuses);
}

/* Puts the place before the error that a cell gave, and after it what may help. */
static bool blame_cell(const table_reader *table, const annb_field_row *row, size_t column,
                       GError *cause, GError **error) {
    bool is_top = row->line == table->first_line && !table->has_header;
    annb_lines_blame(table->reader.path, row->line, error, "column %zu: %s%s%s", column + 1,
                     cause->message,
                     table->chosen->len > 1 ? "; --columns can leave the column out" : "",
                     is_top ? "; if the line is no data, see --header and --skip-lines" : "");
    g_error_free(cause);
    return false;
}

/* Counts all the row's values, and stores the first `room` of them. */
static bool read_values(const table_reader *table, const annb_field_row *row, float *vector,
                        size_t room, size_t *count, GError **error) {
    char mark = table->fields->dialect.decimal_mark;
    GError *cause = NULL;
    size_t done = 0;
    for (size_t i = 0; i < table->chosen->len; i++) {
        size_t column = annb_selection_at(table->chosen, i);
        const char *cell = row->cells[column];
        size_t added = 1;
        float spare;
        float *target = done < room ? vector + done : &spare;
        if (table->censuses[column].holds == ANNB_HOLDS_VECTORS
                ? !annb_cell_vector(cell, mark, target, room - MIN(done, room), &added, &cause)
                : !annb_cell_number(cell, mark, target, &cause)) {
            return blame_cell(table, row, column, cause, error);
        }
        done += added;
    }
    *count = done;
    return true;
}

static bool read_others(const table_reader *table, const annb_field_row *row, int64_t *kept,
                        GError **error) {
    char mark = table->fields->dialect.decimal_mark;
    GError *cause = NULL;
    for (size_t i = 0; i < table->reader.kept_count; i++) {
        size_t column = annb_selection_at(table->kept, i);
        if (!annb_cell_integer(row->cells[column], mark, &kept[i], &cause)) {
            return blame_cell(table, row, column, cause, error);
        }
    }
    for (size_t i = 0; i < table->empty->len; i++) {
        size_t column = annb_selection_at(table->empty, i);
        float value;
        if (annb_cell_is_number(row->cells[column], mark, &value)) {
            (void)annb_refuse(&cause, "a number, where the rows above have none");
            return blame_cell(table, row, column, cause, error);
        }
    }
    return true;
}

static bool check_width(const table_reader *table, const annb_field_row *row, GError **error) {
    size_t width = table->columns.count;
    if (annb_field_row_fits(row, width)) {
        return true;
    }
    annb_lines_blame(table->reader.path, row->line, error,
                     "the row has %zu fields, but the others have %zu%s", row->filled, width,
                     row->line == table->first_line ? "; if it is no data, see --skip-lines" : "");
    return false;
}

static bool find_row(table_reader *table, GError **error) {
    const annb_field_row *row = &table->fields->row;
    do {
        if (!annb_fields_next(table->fields, error)) {
            return false;
        }
    } while (row->count > 0 &&
             (row->line < table->first_line ||
              annb_census_is_comment(table->censuses, table->columns.count, row)));
    if (row->count == 0 && table->fields->empty_rows > 0) {
        annb_reader_note(&table->reader, "passed over %" PRIu64 " rows of bare separators",
                         table->fields->empty_rows);
        table->fields->empty_rows = 0;
    }
    return true;
}

static bool read_row(annb_reader *reader, float *vector, int64_t *kept, bool *found,
                     GError **error) {
    table_reader *table = (table_reader *)reader;
    const annb_field_row *row = &table->fields->row;
    if (!find_row(table, error)) {
        return false;
    }
    *found = row->count > 0;
    size_t count = reader->dimension;
    if (*found && (!check_width(table, row, error) ||
                   !read_values(table, row, vector, reader->dimension, &count, error) ||
                   !read_others(table, row, kept, error))) {
        return false;
    }
    return count == reader->dimension ||
           annb_lines_refuse(table->fields->lines, error,
                             "the vector has %zu values, but the first has %u", count,
                             reader->dimension);
}

static bool choose_columns(table_reader *table, const annb_sample *sample, size_t first,
                           const annb_reader_options *options, GError **error) {
    table->kept = annb_reader_find_kept(&table->reader, &table->columns, options, error);
    if (!table->kept) {
        return false;
    }
    g_autoptr(GString) reasons = g_string_new(NULL);
    annb_evidence evidence = {sample, first, &table->columns, table->censuses, table->kept};
    table->chosen = options->columns
                        ? annb_selection_parse(&table->columns, options->columns, error)
                        : annb_guess_columns(&evidence, reasons, error);
    if (!table->chosen) {
        return false;
    }
    table->empty = annb_selection_new();
    for (size_t column = 0; !options->columns && table->chosen->len > 1 && column < sample->width;
         column++) {
        if (table->censuses[column].holds == ANNB_HOLDS_NOTHING) {
            g_array_append_val(table->empty, column);
        }
    }
    annb_reader_announce(&table->reader, &table->columns, table->chosen, reasons->str);
    return true;
}

static bool measure(table_reader *table, const annb_sample *sample, size_t first, GError **error) {
    const annb_field_row *row = annb_sample_row(sample, first);
    while (++first < sample->rows->len &&
           annb_census_is_comment(table->censuses, sample->width, row)) {
        row = annb_sample_row(sample, first);
    }
    table->first_line = row->line;
    size_t dimension = 0;
    return check_width(table, row, error) && read_values(table, row, NULL, 0, &dimension, error) &&
           annb_reader_shape(&table->reader, ANN_F32, dimension, error);
}

static void tell_heading(annb_reader *reader, const annb_sample *sample,
                         const annb_heading *heading) {
    if (heading->is_numbered) {
        annb_reader_note(reader,
                         "took the numbers on line %" PRIu64 " for column names "
                         "(--header no reads them as a vector)",
                         heading->header->line);
    } else if (heading->first > (heading->header != NULL)) {
        annb_reader_note(reader, "the data begins on line %" PRIu64,
                         annb_sample_row(sample, heading->first)->line);
    }
    if (sample->dialect.decimal_mark == ',') {
        annb_reader_note(reader, "commas in numbers are decimal marks");
    }
}

annb_reader *annb_reader_open_table(const annb_sample *sample, const annb_reader_options *options,
                                    GError **error) {
    annb_heading heading;
    if (!annb_heading_find(sample, options->header, &heading, error)) {
        return NULL;
    }
    table_reader *table = annb_reader_new(sizeof *table, sample->path, close_table);
    g_autoptr(annb_reader) reader = &table->reader;
    reader->read_row = read_row;
    tell_heading(reader, sample, &heading);
    table->has_header = heading.header != NULL;
    table->columns =
        (annb_columns){sample->path, annb_heading_names(&heading, sample->width), sample->width};
    table->censuses = annb_census_columns(sample, heading.first);
    table->fields = annb_fields_open(sample->path, &sample->dialect, error);
    if (!table->fields || !choose_columns(table, sample, heading.first, options, error) ||
        !measure(table, sample, heading.first, error)) {
        return NULL;
    }
    reader->input = table->fields->lines->input;
    return g_steal_pointer(&reader);
}
