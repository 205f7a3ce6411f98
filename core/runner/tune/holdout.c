/* Fits passes over the held-out queries into the time that is left. */
#include "runner/tune/holdout.h"

#include <math.h>

#include "base/clock.h"
#include "base/console.h"
#include "metrics/confidence.h"
#include "metrics/frontier.h"
#include "runner/measure.h"

/* A pass comes with its warm-up and its scoring, and may be slower than the last. */
static const double PASS_ALLOWANCE = 1.5;
static const double USUAL_SHARE = 0.1;
static const double GREATEST_SHARE = 0.25;

static double pass_seconds(const annb_court *court) {
    return PASS_ALLOWANCE * (double)court->split->sizes[ANNB_HELD_OUT] /
           annb_probe_figure(&court->leader->bracket.found, "qps");
}

double annb_holdout_reserve(const annb_court *court) {
    double budget = court->goal->budget;
    if (!court->leader) {
        return USUAL_SHARE * budget;
    }
    double pass = pass_seconds(court);
    /* Turning the dial up would take about four passes more. */
    double wanted = pass * (double)(court->task->bench->settings->runs + 4);
    return MAX(MIN(wanted, USUAL_SHARE * budget), MIN(2 * pass, GREATEST_SHARE * budget));
}

static double passes_until(const annb_court *court, double end) {
    return (end - annb_clock_time()) / pass_seconds(court);
}

static bool measure(annb_court *court, double end, double most_queries, GError **error) {
    annb_trial *leader = court->leader;
    double passes = passes_until(court, end);
    uint64_t runs = (uint64_t)CLAMP(passes / 2, 1, (double)court->task->bench->settings->runs);
    const annb_part *part = annb_split_take(court->split, ANNB_HELD_OUT, most_queries, runs);
    annb_session *session = annb_trial_search(court, leader, part).session;
    annb_probe *found = &leader->bracket.found;
    annb_auto_record record = annb_record_new();
    annb_record_absorb(&record, &session->cost.fields);
    if (!annb_session_configure(session, annb_probe_setting(found), &record, error) ||
        !annb_measure_passes(session, part->corpus, runs, &record, error)) {
        return false;
    }
    annb_watch_measure(&session->remote->watch);
    if (!annb_remote_check_memory(session->remote, error) ||
        !annb_ledger_save(&court->run, court->task, part, session, &record, error)) {
        return false;
    }
    annb_record_clear(&found->record);
    found->record.fields = annb_value_take(&record.fields);
    return true;
}

/* These queries now choose, and none are left to check, so their own bound must clear the target.
 */
static bool turn_up(annb_court *court, double end, ann_value *tuning, GError **error) {
    annb_trial *leader = court->leader;
    annb_probe *found = &leader->bracket.found;
    const annb_part *part = &court->split->parts[ANNB_HELD_OUT];
    annb_bracket_search search = annb_trial_search(court, leader, part);
    search.dial.least = search.dial.start = found->effort;
    search.margin = annb_confidence_margin(part->dataset.query_count, SIZE_MAX);
    search.deadline = end - pass_seconds(court);
    double recall = annb_probe_figure(found, "recall");
    annb_console_say("the held-out queries gave recall %.4f, so the dial is turned up", recall);
    g_auto(annb_bracket) raised = {0};
    if (!annb_bracket_find(&search, annb_probe_setting(found), &raised, error)) {
        return false;
    }
    if (raised.found.effort == found->effort) {
        return true;
    }
    annb_auto_value before = annb_value_take(&found->record.fields);
    found->record.fields = annb_value_take(&raised.found.record.fields);
    /* On the queries that fell short, since fewer of them might pass by luck. */
    if (!measure(court, end, (double)part->dataset.query_count, error)) {
        annb_value_clear(&found->record.fields);
        found->record.fields = annb_value_take(&before);
        return false;
    }
    annb_put_real(tuning, "first_recall", recall);
    return true;
}

static bool confirm(annb_court *court, double end, ann_value *tuning, GError **error) {
    const annb_trial *leader = court->leader;
    double affordable = passes_until(court, end) * (double)court->split->sizes[ANNB_HELD_OUT];
    if (!measure(court, end, affordable, error)) {
        return false;
    }
    bool may_gain = leader->dial.key && leader->bracket.found.effort < leader->dial.most &&
                    annb_merit_attains(leader->merit, ANNB_WITHOUT_MARGIN);
    return !may_gain ||
           annb_frontier_reaches(ann_real(annb_trial_fields(leader), "recall"),
                                 court->goal->recall) ||
           turn_up(court, end, tuning, error);
}

bool annb_holdout_run(annb_court *court, double end, ann_value *tuning, GError **error) {
    g_autoptr(GError) problem = NULL;
    court->leader->entrant->deadline = end;
    if (confirm(court, end, tuning, &problem) ||
        annb_entrant_ran_out(court->leader->entrant, problem)) {
        return true;
    }
    if (problem->domain == annb_status_domain()) {
        return annb_trial_record_failure(court, court->leader, problem, error);
    }
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}
