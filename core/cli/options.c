/* Reads options and their values. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/console.h"
#include "cli/command.h"
#include "config/yaml.h"
#include "metrics/percentile.h"

static char *suggest_option(const char *word, const GOptionEntry *entries) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        g_ptr_array_add(names, g_strconcat("--", entry->long_name, NULL));
    }
    g_ptr_array_add(names, NULL);
    char *suggestion = annb_error_suggest(word, (const char *const *)names->pdata);
    if (g_str_has_suffix(suggestion, "?")) {
        return suggestion;
    }
    g_free(suggestion);
    return g_strdup("; see --help");
}

static bool spells(const char *word, const GOptionEntry *entry) {
    size_t length = strlen(entry->long_name);
    return g_str_has_prefix(word, "--")
               ? strncmp(word + 2, entry->long_name, length) == 0 && strchr("=", word[2 + length])
               : entry->short_name && word[0] == '-' && word[1] == entry->short_name && !word[2];
}

/* The last value wins, as scripts expect; but some options are repeatable, so people try others. */
static void say_repeated(const GOptionEntry *entries, int argc, char **argv) {
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        int count = 0;
        for (int i = 1; i < argc; i++) {
            count += spells(argv[i], entry);
        }
        if (count > 1 && entry->arg == G_OPTION_ARG_FILENAME) {
            bool is_list = g_strcmp0(entry->arg_description, "LIST") == 0;
            annb_console_say("only the last --%s counts%s", entry->long_name,
                             is_list ? "; it takes a list with commas" : "");
        }
    }
}

bool annb_options_parse(const char *usage, const char *summary, const GOptionEntry *entries,
                        int *argc, char ***argv, GError **error) {
    g_autoptr(GOptionContext) context = g_option_context_new(usage);
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    say_repeated(entries, *argc, *argv);
    g_autoptr(GError) problem = NULL;
    if (!g_option_context_parse(context, argc, argv, &problem)) {
        return annb_refuse(error, "%s", problem->message);
    }
    for (int i = 1; i < *argc; i++) {
        if ((*argv)[i][0] == '-') {
            g_autofree char *name = g_strndup((*argv)[i], strcspn((*argv)[i], "="));
            g_autofree char *suggestion = suggest_option(name, entries);
            return annb_refuse(error, "unknown option %s%s", name, suggestion);
        }
    }
    return true;
}

bool annb_options_no_operands(int argc, char **argv, GError **error) {
    return argc <= 1 || annb_refuse(error, "'%s' belongs to no option; see --help", argv[1]);
}

bool annb_options_count(const char *option, const char *text, uint64_t least, uint64_t most,
                        uint64_t *count, GError **error) {
    return !text || g_ascii_string_to_unsigned(text, 10, least, most, count, NULL) ||
           annb_refuse(error, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       option, least, most, text);
}

bool annb_options_size(const char *option, const char *text, uint64_t *bytes, GError **error) {
    if (!text) {
        return true;
    }
    char *unit = NULL;
    double number = g_ascii_strtod(text, &unit);
    bool known = g_regex_match_simple("^ *([kmgt]i?)?b?$", unit, G_REGEX_CASELESS, 0);
    unit += strspn(unit, " ");
    static const char prefixes[] = "kmgt";
    const char *prefix = *unit ? strchr(prefixes, g_ascii_tolower(*unit)) : NULL;
    number = ldexp(number, prefix ? 10 * (int)(prefix - prefixes + 1) : 0);
    if (!known || !(number >= 0x1p20 && number < 0x1p62)) {
        return annb_refuse(error, "%s takes a size of at least 1M, such as 512M or 8G, not '%s'",
                           option, text);
    }
    *bytes = (uint64_t)number;
    return true;
}

bool annb_options_choice(const char *option, const char *text, const char *const *names,
                         unsigned *choice, GError **error) {
    if (!text) {
        return true;
    }
    for (unsigned i = 0; names[i]; i++) {
        if (g_ascii_strcasecmp(text, names[i]) == 0) {
            *choice = i;
            return true;
        }
    }
    g_autofree char *suggestion = annb_error_suggest(text, names);
    return annb_refuse(error, "%s: unknown value '%s'%s", option, text, suggestion);
}

bool annb_options_set(const char *option, const char *text, const char *const *names,
                      uint32_t *bits, GError **error) {
    if (!text) {
        return true;
    }
    g_auto(GStrv) words = g_strsplit(*text ? text : " ", ",", -1);
    *bits = 0;
    for (char **word = words; *word; word++) {
        unsigned choice = 0;
        if (!annb_options_choice(option, g_strstrip(*word), names, &choice, error)) {
            return false;
        }
        *bits |= 1U << choice;
    }
    return true;
}

bool annb_options_grid(const char *option, const char *text, ann_value *grid, GError **error) {
    return !text ||
           (annb_yaml_value(option, text, grid, error) &&
            (grid->type == ANN_MAP || grid->type == ANN_LIST ||
             annb_refuse(error, "%s takes a YAML map or list, such as '{M: [16, 32]}', not '%s'",
                         option, text)));
}

bool annb_options_real(const char *option, const char *text, double most, double *number,
                       GError **error) {
    if (!text) {
        return true;
    }
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    if (most == 1 && *end == '%') {
        *number /= 100;
        end++;
    }
    return (!*end && *number > 0 && *number <= most) ||
           annb_refuse(error, "%s takes a %s above 0 and at most %.0f, not '%s'", option,
                       most == 1 ? "fraction" : "number", most, text);
}

bool annb_options_reals(const char *option, const char *text, double most, bool whole,
                        ann_value *numbers, GError **error) {
    if (!text) {
        return true;
    }
    g_auto(GStrv) words = g_strsplit(*text ? text : " ", ",", -1);
    guint count = g_strv_length(words);
    g_autofree double *read = g_new0(double, count);
    for (guint i = 0; i < count; i++) {
        if (!annb_options_real(option, g_strstrip(words[i]), most, &read[i], error)) {
            return false;
        }
        if (whole && read[i] != floor(read[i])) {
            return annb_refuse(error, "%s takes whole numbers, not '%s'", option, words[i]);
        }
    }
    annb_percentile_sort(read, count);
    *numbers = annb_value_list();
    for (guint i = 0; i < count; i++) {
        if (i == 0 || read[i] != read[i - 1]) {
            annb_value_append(numbers, annb_value_real(read[i]));
        }
    }
    return true;
}
