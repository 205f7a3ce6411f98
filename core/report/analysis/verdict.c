/* Chooses the sentence that claims no more than the entries show. */
#include "report/analysis/verdict.h"

#include <glib.h>

#include "report/format.h"

enum { MOST_NAMED = 3 };

static bool stands(const ann_value *entry, const char *standing) {
    return annb_value_is_text(ann_find(entry, "standing"), standing);
}

/* Among the entries after the first, the one of this standing that is fastest at the floor. */
static const ann_value *closest(const ann_value *entries, const char *standing) {
    const ann_value *found = NULL;
    ANNB_EACH(entry, entries) {
        if (entry != entries->as.items && stands(entry, standing) &&
            (!found || ann_real(entry, "ratio") < ann_real(found, "ratio"))) {
            found = entry;
        }
    }
    return found;
}

static void name_leaders(GString *text, const ann_value *entries) {
    unsigned count = 0;
    ANNB_EACH(entry, entries) {
        if (!stands(entry, "slower") && !stands(entry, "not reached") && count++ < MOST_NAMED) {
            g_string_append_printf(text, "%s%s", count > 1 ? ", " : "", ann_text(entry, "name"));
        }
    }
    if (count > MOST_NAMED) {
        g_string_append_printf(text, " and %u more", count - MOST_NAMED);
    }
}

static void tell_ratio(GString *text, const ann_value *first, const ann_value *other) {
    int decimals = ann_real(other, "ratio") < 10 ? 2 : 1;
    g_autofree char *own_speed = annb_format_number(ann_real(first, "at_floor"));
    g_autofree char *other_speed = annb_format_number(ann_real(other, "at_floor"));
    bool is_measured = ann_real(first, "at_floor") == ann_real(first, "qps") &&
                       ann_real(other, "at_floor") == ann_real(other, "qps");
    g_string_append_printf(text, "%s this recall, %s is %.*f× as fast as %s: %s against %s QPS ",
                           is_measured ? "At or above" : "Interpolated at", ann_text(first, "name"),
                           decimals, ann_real(other, "ratio"), ann_text(other, "name"), own_speed,
                           other_speed);
    if (ann_find(other, "ratio_low")) {
        g_string_append_printf(text, "(95%% interval %.*f× to %.*f×).", decimals,
                               ann_real(other, "ratio_low"), decimals,
                               ann_real(other, "ratio_high"));
    } else {
        g_string_append(text, "(no interval, since a point was timed only once).");
    }
}

/* Gives the first entry's standing. */
static const char *tell(ann_value *ranking, GString *headline, GString *verdict) {
    const ann_value *entries = ann_find(ranking, "entries");
    const ann_value *first = entries->as.items;
    const ann_value *undecided = closest(entries, "undecided");
    const ann_value *level = undecided ? undecided : closest(entries, "tie");
    const ann_value *rival = level ? level : closest(entries, "slower");
    if (stands(first, "not reached")) {
        g_string_append(headline, "Not reached");
        g_string_append(verdict, "No ranked point has this recall.");
        return "not reached";
    }
    g_string_append(headline, undecided ? "Undecided: " : level ? "Tie: " : "");
    name_leaders(headline, entries);
    if (!rival) {
        g_string_append(verdict, entries->count > 1 ? "No other reaches this recall."
                                                    : "There is no other to compare it with.");
        return "alone";
    }
    tell_ratio(verdict, first, rival);
    if (undecided && ann_find(undecided, "ratio_low")) {
        g_string_append(verdict, " The measured points are in the other order: measure settings "
                                 "closer to this recall.");
    }
    annb_put_copy(ranking, "rival", ann_find(rival, "series"));
    return undecided ? "undecided" : level ? "tie" : "fastest";
}

void annb_verdict_put(ann_value *ranking) {
    ann_value *first = (ann_value *)annb_value_at(ann_find(ranking, "entries"), 0);
    g_autoptr(GString) headline = g_string_new(NULL);
    g_autoptr(GString) verdict = g_string_new(NULL);
    annb_put_text(first, "standing", tell(ranking, headline, verdict));
    annb_put_text(ranking, "headline", headline->str);
    annb_put_text(ranking, "verdict", verdict->str);
}
