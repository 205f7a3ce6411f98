/* Bisects the effort dial, once for each combination of the other query parameters. */
#include "runner/dial.h"

#include <math.h>

#include "base/json.h"
#include "metrics/frontier.h"
#include "runner/measure.h"

/* The search ends when its bounds are this close, or when doubling has long gained nothing. */
static const double CLOSE_ENOUGH = 1.03;
static const double LEAST_GAIN = 0.002;
enum { MOST_IDLE_DOUBLINGS = 3, MOST_HALVINGS = 12 };

typedef struct {
    annb_session *session;
    annb_corpus corpus;
    double target;
    const ann_value *key; /* The dial's name or position in a setting, or NULL */
    double least, most, start;
    bool whole;
    const ann_value *choices; /* If it has only these, the effort is a position among them */
    GError **error;
} search;

static ann_value *dial_of(const search *self, const ann_value *setting) {
    if (self->key->type == ANN_INTEGER) {
        return (ann_value *)annb_value_at(setting, self->key->as.integer);
    }
    const ann_value *dial = ann_find(setting, self->key->as.text);
    ANNB_EACH(argument, setting) {
        dial = dial ? dial : ann_find(argument, self->key->as.text);
    }
    return (ann_value *)dial;
}

/* A plugin with open arguments declares no range, so its dial spans the values in the grid. */
static void span_grid(search *self, const ann_value *settings) {
    self->least = INFINITY;
    self->most = -INFINITY;
    self->whole = true;
    ANNB_EACH(setting, settings) {
        const ann_value *dial = dial_of(self, setting);
        if (!annb_value_is_number(dial)) {
            self->key = NULL;
            return;
        }
        self->least = MIN(self->least, annb_value_number(dial));
        self->most = MAX(self->most, annb_value_number(dial));
        self->whole &= dial->type == ANN_INTEGER;
    }
    self->start = self->least > 0 ? sqrt(self->least * self->most) : (self->least + self->most) / 2;
}

static void span_declared(search *self, const ann_value *parameter) {
    const ann_value *choices = ann_find(parameter, "choices");
    self->least = ann_real(parameter, "minimum");
    self->most = ann_real(parameter, "maximum");
    if (annb_value_count(choices) > 0) {
        self->choices = choices;
        self->whole = true;
        self->start = self->least = 0;
        self->most = choices->count - 1;
    } else if (self->least == 0 && self->most == 0) {
        self->least = self->whole;
        self->most = INT32_MAX;
    }
}

static void find_dial(search *self) {
    const annb_build *build = self->session->build;
    const annb_plugin *plugin = build->algorithm->plugin;
    const ann_value *named = ann_find(&plugin->definition, "effort");
    if (named) {
        self->key = named;
        span_grid(self, &build->query_settings);
    }
    ANNB_EACH(parameter, ann_find(&plugin->description, "parameters")) {
        const ann_value *name = ann_find(parameter, "name");
        if (named ? annb_value_is_text(named, name->as.text)
                  : (ann_integer(parameter, "flags") & ANN_EFFORT) != 0) {
            self->key = name;
            span_grid(self, &build->query_settings);
            span_declared(self, parameter);
        }
    }
}

static double turn(const search *self, ann_value *setting, double effort) {
    effort = CLAMP(self->whole ? round(effort) : effort, self->least, self->most);
    ann_value *dial = dial_of(self, setting);
    double value =
        self->choices ? annb_value_number(annb_value_at(self->choices, (size_t)effort)) : effort;
    dial->type = self->choices ? dial->type : self->whole ? ANN_INTEGER : ANN_REAL;
    dial->as = dial->type == ANN_INTEGER ? annb_value_integer((int64_t)value).as
                                         : annb_value_real(value).as;
    return effort;
}

/* Measures one pass. The outcome has the `setting`, its `recall` and `qps`, and whether it
 * `reached` the target or `scanned`. */
static bool probe(const search *self, const ann_value *setting, ann_value *outcome) {
    annb_auto_record record = annb_record_new();
    if (!annb_session_configure(self->session, setting, &record, self->error) ||
        !annb_measure_passes(self->session, self->corpus, 1, &record, self->error)) {
        return false;
    }
    double recall = annb_record_figure(&record.fields, "recall");
    annb_value_clear(outcome);
    *outcome = annb_value_map();
    annb_put_copy(outcome, "setting", setting);
    annb_put_real(outcome, "recall", recall);
    annb_put_real(outcome, "qps", annb_record_figure(&record.fields, "qps"));
    annb_put_boolean(outcome, "reached", annb_frontier_reaches(recall, self->target));
    annb_put_boolean(outcome, "scanned", annb_record_scanned(&record.fields));
    return true;
}

static void replace(ann_value *kept, ann_value *outcome) {
    annb_value_clear(kept);
    *kept = annb_value_take(outcome);
}

/* Any setting that uses the index comes before a scan, whose recall says nothing of the index. */
static int rank(const ann_value *outcome) {
    if (outcome->type == ANN_NULL) {
        return -1;
    }
    return ann_integer(outcome, "scanned") ? 0 : 1 + (int)ann_integer(outcome, "reached");
}

/* The effort to try between one that fell short and one that was enough; either may be unknown. */
static double next_effort(const search *self, double too_low, double enough) {
    if (isnan(enough)) {
        return too_low > 0 ? 2 * too_low : MIN(self->most, 1);
    }
    return isnan(too_low) ? (enough > 0 ? enough / 2 : self->least) : (too_low + enough) / 2;
}

/* Leaves in `found` the least effort that is enough, or else the best recall. */
static bool bisect(const search *self, ann_value *setting, ann_value *found) {
    double too_low = NAN;
    double enough = NAN;
    unsigned idle = 0;
    unsigned halvings = 0;
    for (double effort = turn(self, setting, self->start);
         effort != too_low && effort != enough && !(enough <= CLOSE_ENOUGH * too_low) &&
         idle < MOST_IDLE_DOUBLINGS && halvings < MOST_HALVINGS;
         effort = turn(self, setting, next_effort(self, too_low, enough))) {
        annb_auto_value outcome = annb_value_null();
        if (!probe(self, setting, &outcome)) {
            return false;
        }
        bool reached = ann_integer(&outcome, "reached");
        double gain = ann_real(&outcome, "recall") - ann_real(found, "recall");
        *(reached || ann_integer(&outcome, "scanned") ? &enough : &too_low) = effort;
        halvings += !isnan(enough) && !self->whole;
        /* To many indexes, any effort up to k means k. */
        bool may_gain = !self->whole || effort > (double)self->session->bench->settings->k;
        idle = isnan(enough) && may_gain && gain < LEAST_GAIN ? idle + 1 : 0;
        /* A planner gives up on an index as the effort grows, so a scan is an upper bound too. */
        if (rank(&outcome) != rank(found) ? rank(&outcome) > rank(found) : reached || gain > 0) {
            replace(found, &outcome);
        }
    }
    return true;
}

static bool is_better(const ann_value *outcome, const ann_value *best) {
    if (rank(outcome) != rank(best)) {
        return rank(outcome) > rank(best);
    }
    const char *figure = ann_integer(outcome, "reached") ? "qps" : "recall";
    return ann_real(outcome, figure) > ann_real(best, figure);
}

static bool find_best(annb_session *session, annb_corpus corpus, double target, ann_value *found,
                      GError **error) {
    search self = {.session = session, .corpus = corpus, .target = target, .error = error};
    find_dial(&self);
    bool has_dial = self.key != NULL;
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ANNB_EACH(given, &session->build->query_settings) {
        annb_auto_value setting = annb_value_copy(given);
        annb_auto_value outcome = annb_value_null();
        if (has_dial) {
            turn(&self, &setting, self.start);
        }
        if (!g_hash_table_add(tried, annb_json_write(&setting, ANNB_JSON_CANONICAL))) {
            continue;
        }
        if (!(has_dial ? bisect(&self, &setting, &outcome) : probe(&self, &setting, &outcome))) {
            return false;
        }
        if (is_better(&outcome, found)) {
            replace(found, &outcome);
        }
    }
    return true;
}

bool annb_dial_apply(annb_session *session, const ann_value *point, annb_record *record,
                     GError **error) {
    const ann_value *target = ann_find(point, "target_recall");
    if (!target) {
        return annb_session_configure(session, ann_find(point, "query_args"), record, error);
    }
    annb_corpus corpus = annb_session_corpus(session, point);
    g_autofree char *key = g_strdup_printf("operating point %p", (const void *)corpus.filter);
    if (!ann_find(&session->memo, key)) {
        annb_auto_value outcome = annb_value_null();
        if (!find_best(session, corpus, target->as.real, &outcome, error)) {
            return false;
        }
        annb_value_put(&session->memo, key, annb_value_take(&outcome));
    }
    const ann_value *found = ann_find(&session->memo, key);
    if (!ann_integer(found, "reached")) {
        annb_record_flag(record, "recall_not_reached", "no setting reached %g; the best gave %.4f",
                         target->as.real, ann_real(found, "recall"));
    }
    return annb_session_configure(session, ann_find(found, "setting"), record, error);
}
