/* The spellings of null, truth values and numbers. */
#include "config/scalar.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

static bool is_one_of(const char *text, const char *const *words) {
    while (*words && g_ascii_strcasecmp(text, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static ann_value resolve_number(const char *text) {
    const char *digits = text + (*text == '-' || *text == '+');
    if (!g_ascii_isdigit(digits[*digits == '.'])) {
        return annb_value_text(text);
    }
    g_auto(GStrv) groups = g_strsplit(text, "_", -1);
    g_autofree char *bare = g_strjoinv("", groups);
    char *end = NULL;
    errno = 0;
    int64_t integer = g_ascii_strtoll(bare, &end, g_str_has_prefix(digits, "0x") ? 16 : 10);
    if (!*end && errno == 0) {
        return annb_value_integer(integer);
    }
    double real = g_ascii_strtod(bare, &end);
    /* The C library also reads hexadecimal fractions, which YAML leaves as text. */
    return *end || strpbrk(bare, "xX") ? annb_value_text(text) : annb_value_real(real);
}

ann_value annb_scalar_resolve(const char *text) {
    if (IS_ONE_OF(text, "", "~", "null")) {
        return annb_value_null();
    }
    if (IS_ONE_OF(text, "true", "yes", "on", "false", "no", "off")) {
        return annb_value_boolean(IS_ONE_OF(text, "true", "yes", "on"));
    }
    if (IS_ONE_OF(text, ".inf", "+.inf", "-.inf")) {
        return annb_value_real(*text == '-' ? -INFINITY : INFINITY);
    }
    return IS_ONE_OF(text, ".nan") ? annb_value_real(NAN) : resolve_number(text);
}
