/* Steps outwards until the target lies between two efforts, and then narrows them. */
#include "runner/measuring/bracket.h"

#include <math.h>

#include "base/clock.h"
#include "metrics/frontier.h"
#include "runner/measuring/measure.h"

/* It gives up when doubling has long gained next to nothing. */
static const double LEAST_GAIN = 0.002;
static const double LEAST_SHARE_OF_MISSES = 0.1;
enum { MOST_IDLE_DOUBLINGS = 3, MOST_HALVINGS = 12 };
static const double REAL_SPEEDUP = 1.3;
enum { CONFIRMING_PASSES = 3 };
/* Twice the effort may take more than twice the time. */
static const double NEXT_PASS_OVER_LAST = 3;

/* An effort, and the logarithm of its misses over those allowed. Unknown is NaN. */
typedef struct {
    double effort, excess;
} bound;

typedef struct {
    const annb_bracket_search *search;
    bound too_low, enough;
    double step;
    unsigned idle, halvings;
    int streak; /* Of probes that were enough, or negative, that were not */
    bool is_hopeless;
} progress;

void annb_bracket_clear(annb_bracket *bracket) {
    annb_record_clear(&bracket->found.record);
    annb_record_clear(&bracket->below.record);
    *bracket = (annb_bracket){0};
}

double annb_probe_assured_recall(const annb_probe *probe, double margin) {
    const ann_value *fields = &probe->record.fields;
    double deviation = ann_real(fields, "recall_stderr") * sqrt(ann_real(fields, "scored_queries"));
    return annb_probe_figure(probe, "recall") - margin * deviation;
}

bool annb_bracket_measure(const annb_bracket_search *search, const ann_value *setting,
                          uint64_t runs, annb_record *record, GError **error) {
    annb_record_absorb(record, &search->session->cost.fields);
    return annb_session_configure(search->session, setting, record, error) &&
           annb_measure_passes(search->session, search->corpus, runs, record, error);
}

static bool measure(const annb_bracket_search *search, const ann_value *setting, annb_probe *probe,
                    GError **error) {
    annb_auto_record record = annb_record_new();
    if (!annb_bracket_measure(search, setting, 1, &record, error)) {
        return false;
    }
    probe->record = record;
    record = (annb_record){0};
    probe->reached =
        annb_frontier_reaches(annb_probe_assured_recall(probe, search->margin), search->target);
    return true;
}

/* Any setting that uses the index comes before a scan, whose recall says nothing of the index. */
static int rank(const annb_probe *probe) {
    if (!annb_probe_exists(probe)) {
        return -1;
    }
    return annb_record_scanned(&probe->record.fields) ? 0 : 1 + probe->reached;
}

static void swap(annb_probe *one, annb_probe *other) {
    annb_probe kept = *one;
    *one = *other;
    *other = kept;
}

/* Takes the probe. */
static void keep(annb_bracket *bracket, annb_probe *probe) {
    annb_probe *found = &bracket->found;
    bool gains = annb_probe_figure(probe, "recall") > annb_probe_figure(found, "recall");
    if (rank(probe) != rank(found) ? rank(probe) > rank(found) : probe->reached || gains) {
        swap(found, probe);
    }
    if (rank(found) == 2 && rank(probe) == 1) {
        swap(&bracket->below, probe);
    }
    annb_record_clear(&probe->record);
}

static void learn(progress *self, const annb_probe *probe, double best_recall) {
    const annb_bracket_search *search = self->search;
    /* A planner gives up on an index as the effort grows, so a scan is an upper bound too. */
    bool is_upper = rank(probe) != 1;
    double excess =
        log((1 - annb_probe_assured_recall(probe, search->margin)) / (1 - search->target));
    *(is_upper ? &self->enough : &self->too_low) =
        (bound){probe->effort, rank(probe) > 0 ? excess : NAN};
    self->streak = is_upper ? MAX(self->streak, 0) + 1 : MIN(self->streak, 0) - 1;
    self->halvings += !isnan(self->enough.effort) && !search->dial.whole;
    /* To many indexes, any effort up to k means k. */
    bool may_gain =
        !search->dial.whole || probe->effort > (double)search->session->bench->settings->k;
    bool is_idle = annb_probe_figure(probe, "recall") - best_recall <
                   MIN(LEAST_GAIN, LEAST_SHARE_OF_MISSES * (1 - best_recall));
    bool is_doubling = isnan(self->enough.effort) && self->step == 2;
    self->idle = is_doubling && may_gain && is_idle ? self->idle + 1 : 0;
    self->is_hopeless = !is_upper && annb_probe_figure(probe, "qps") < search->least_qps;
}

/* Misses fall about as a power of the effort. Where that misleads, the middle is taken. */
static double between(const progress *self) {
    double low = self->too_low.effort;
    double high = self->enough.effort;
    double share = self->too_low.excess / (self->too_low.excess - self->enough.excess);
    double least_step = sqrt(self->search->closeness);
    double guess = (low + high) / 2;
    if (low > 0 && share > 0 && share <= 1 && abs(self->streak) < 3) {
        guess = CLAMP(low * pow(high / low, share), low * least_step, high / least_step);
    }
    return self->search->dial.whole ? CLAMP(guess, low + 1, high - 1) : guess;
}

static double next_effort(progress *self) {
    const annb_dial *dial = &self->search->dial;
    double low = self->too_low.effort;
    double high = self->enough.effort;
    if (!isnan(low) && !isnan(high)) {
        return between(self);
    }
    double step = self->step;
    self->step = MIN(step * step, 2);
    if (isnan(high)) {
        double raised = dial->whole ? MAX(floor(low * step), low + 1) : low * step;
        return low > 0 ? raised : MIN(dial->most, 1);
    }
    double lowered = dial->whole ? MIN(ceil(high / step), high - 1) : high / step;
    double k = (double)self->search->session->bench->settings->k;
    return high > 0 ? (dial->whole && high > k ? MAX(lowered, k) : lowered) : dial->least;
}

static bool is_over(const progress *self, double effort, double last_seconds) {
    const annb_bracket_search *search = self->search;
    double closeness = search->dial.choices ? 1 : search->closeness;
    return effort == self->too_low.effort || effort == self->enough.effort ||
           self->enough.effort <= closeness * self->too_low.effort || self->is_hopeless ||
           self->idle >= MOST_IDLE_DOUBLINGS || self->halvings >= MOST_HALVINGS ||
           (search->deadline > 0 &&
            annb_clock_time() + NEXT_PASS_OVER_LAST * last_seconds > search->deadline);
}

/* Where less effort than k only means k, that is the setting to name. */
static bool test_repeats_k(const annb_bracket_search *search, const annb_probe *probe,
                           const annb_probe *found, bool *repeats, GError **error) {
    *repeats = found->effort == (double)search->session->bench->settings->k && rank(found) == 2 &&
               probe->effort < found->effort &&
               annb_probe_figure(probe, "recall") == annb_probe_figure(found, "recall");
    double to_match = annb_probe_figure(probe, "qps") / REAL_SPEEDUP;
    if (!*repeats || annb_probe_figure(found, "qps") > to_match) {
        return true;
    }
    /* The one pass at k may have been disturbed, or have met colder caches. */
    annb_auto_record again = annb_record_new();
    bool measured =
        annb_bracket_measure(search, annb_probe_setting(found), CONFIRMING_PASSES, &again, error);
    *repeats = ann_real(&again.fields, "qps") > to_match;
    return measured;
}

bool annb_bracket_find(const annb_bracket_search *search, const ann_value *setting,
                       annb_bracket *bracket, GError **error) {
    annb_bracket_clear(bracket);
    if (!search->dial.key) {
        return measure(search, setting, &bracket->found, error);
    }
    progress self = {.search = search,
                     .too_low = {NAN, NAN},
                     .enough = {NAN, NAN},
                     .step = search->first_step > 0 ? search->first_step : 2};
    annb_auto_value turned = annb_value_copy(setting);
    double effort = annb_dial_turn(&search->dial, &turned, search->dial.start);
    uint64_t start = 0;
    do {
        start = annb_clock_now();
        annb_probe probe = {.effort = effort};
        bool repeats = false;
        bool measured = measure(search, &turned, &probe, error) &&
                        test_repeats_k(search, &probe, &bracket->found, &repeats, error);
        if (!measured || repeats) {
            annb_record_clear(&probe.record);
            return measured;
        }
        learn(&self, &probe, ann_real(&bracket->found.record.fields, "recall"));
        keep(bracket, &probe);
        effort = annb_dial_turn(&search->dial, &turned, next_effort(&self));
    } while (!is_over(&self, effort, annb_clock_since(start)));
    return true;
}

static bool is_better(const annb_probe *probe, const annb_probe *best) {
    if (rank(probe) != rank(best)) {
        return rank(probe) > rank(best);
    }
    const char *figure = probe->reached ? "qps" : "recall";
    return annb_probe_figure(probe, figure) > annb_probe_figure(best, figure);
}

bool annb_bracket_find_best(const annb_bracket_search *search, const ann_value *settings,
                            annb_bracket *best, GError **error) {
    annb_bracket_clear(best);
    annb_auto_value distinct = annb_dial_other_settings(&search->dial, settings);
    annb_bracket_search each = *search;
    ANNB_EACH(setting, &distinct) {
        g_auto(annb_bracket) bracket = {0};
        double start = annb_clock_time();
        if (!annb_bracket_find(&each, setting, &bracket, error)) {
            return false;
        }
        if (is_better(&bracket.found, &best->found)) {
            swap(&best->found, &bracket.found);
            swap(&best->below, &bracket.below);
        }
        if (annb_probe_is_enough(&best->found)) {
            /* Half, since a single pass may have been disturbed. */
            each.least_qps = MAX(search->least_qps, annb_probe_figure(&best->found, "qps") / 2);
        }
        if (search->deadline > 0 && 2 * annb_clock_time() - start > search->deadline) {
            break;
        }
    }
    return true;
}
