/* Rounds, and sets thousands apart. */
#include "report/format.h"

#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "results/record.h"

char *annb_format_number(double number) {
    if (fabs(number) < 99.95) {
        int decimals =
            number == floor(number) ? 0 : CLAMP(2 - (int)floor(log10(fabs(number))), 0, 6);
        return g_strdup_printf("%.*f", decimals, number);
    }
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.0f", number);
    for (gssize at = (gssize)text->len - 3; at > (number < 0); at -= 3) {
        g_string_insert_c(text, at, ',');
    }
    return g_string_free(text, FALSE);
}

char *annb_format_value(const ann_value *value, annb_format_kind kind) {
    double number = annb_value_number(value);
    if (!value || value->type == ANN_NULL) {
        return g_strdup("");
    }
    if (kind == ANNB_WORDS || isnan(number)) {
        return annb_json_label(value);
    }
    if (kind == ANNB_RECALL) {
        return g_strdup_printf("%.4f", floor(number * 1e4 + 1e-5) / 1e4);
    }
    bool is_size = kind == ANNB_SIZE && number >= 0 && number < 0x1p63;
    return is_size ? g_format_size((guint64)number) : annb_format_number(number);
}

char *annb_format_notes(const ann_value *record) {
    if (annb_record_has_status(record, ANNB_STATUS_OK)) {
        return annb_json_label(ann_find(record, "flags"));
    }
    const char *cause = ann_text(record, "error");
    g_autofree char *line = g_strndup(cause ? cause : "", cause ? strcspn(cause, "\n") : 0);
    return g_strdup_printf("%s: %.100s", ann_text(record, "status"), line);
}

char *annb_format_task(const ann_value *record) {
    g_autofree char *rows = annb_format_value(ann_find(record, "rows"), ANNB_NUMBER);
    g_autofree char *queries = annb_format_value(ann_find(record, "queries"), ANNB_NUMBER);
    const char *part = annb_format_text(record, "query_part");
    return g_strdup_printf("%s%s%s%s%s queries%s, %s, k = %" PRId64, rows, *rows ? " rows, " : "",
                           queries, *part ? " " : "", part,
                           ann_integer(record, "batch") ? " in a batch" : "",
                           annb_format_text(record, "metric"), ann_integer(record, "k"));
}

ann_value annb_format_label(const ann_value *record) {
    if (ann_integer(record, "imported")) {
        return annb_value_copy(ann_find(record, "label"));
    }
    g_autofree char *label = annb_record_label(record);
    return annb_value_text(label);
}
