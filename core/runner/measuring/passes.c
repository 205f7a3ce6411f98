/* Runs passes, keeps the fastest one's answers, and scores them. */
#include <math.h>

#include "metrics/percentile.h"
#include "runner/index/engine.h"
#include "runner/measuring/measure.h"
#include "runner/measuring/validity.h"

typedef struct {
    annb_pass_output output;
    ann_value reply;
} pass;

static void clear_pass(pass *cleared) {
    annb_pass_output_clear(&cleared->output);
    annb_value_clear(&cleared->reply);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pass, clear_pass)

bool annb_measure_ask(annb_session *session, annb_corpus corpus, const annb_matrix *queries,
                      bool warm_up, const annb_pass_output *output, ann_value *reply,
                      GError **error) {
    const annb_settings *settings = session->bench->settings;
    annb_auto_message command = annb_commands_pass(queries, settings->k, settings->batch, output);
    annb_put_boolean(&command.body, "warm_up", warm_up);
    annb_commands_put_filter(&command, corpus.filter);
    return annb_remote_call(session->remote, &command, annb_session_pass_cores(session), reply,
                            error);
}

static bool run_pass(annb_session *session, annb_corpus corpus, bool warm_up, pass *result,
                     GError **error) {
    const annb_matrix *queries = &annb_session_vectors(session)->queries;
    return (result->output.answers.data ||
            annb_pass_output_create(&result->output, queries->vectors.count,
                                    session->bench->settings->k, error)) &&
           annb_measure_ask(session, corpus, queries, warm_up, &result->output, &result->reply,
                            error);
}

static bool put_latencies(const pass *best, uint64_t count, bool batch, annb_record *record,
                          GError **error) {
    float *times = annb_record_add_array(record, "times", ANNB_ARRAY_FLOAT32, count, 0, error);
    double preparing = ann_real(&best->reply, "prepare_seconds");
    float *prepare_times =
        times && preparing > 0
            ? annb_record_add_array(record, "prepare_times", ANNB_ARRAY_FLOAT32, count, 0, error)
            : NULL;
    if (!times || (preparing > 0 && !prepare_times)) {
        return false;
    }
    /* A batch has no latencies. Its arrays hold the mean, as ann-benchmarks' do. */
    double mean = ann_real(&best->reply, "seconds") / (double)count;
    const annb_timing *timings = best->output.times.data;
    g_autofree double *latencies = g_new(double, count);
    for (uint64_t i = 0; i < count; i++) {
        double prepare = batch ? preparing / (double)count : (double)timings[i].prepare / 1e9;
        latencies[i] = batch ? mean : (double)timings[i].total / 1e9;
        times[i] = (float)(latencies[i] - prepare);
        if (prepare_times) {
            prepare_times[i] = (float)prepare;
        }
    }
    annb_record_put_latencies(record, latencies, count);
    return true;
}

static void put_speed(const pass *best, double count, double cpu_seconds, annb_record *record) {
    double seconds = ann_real(&best->reply, "seconds");
    annb_record_put_figure(record, "qps", count / seconds);
    annb_record_put_figure(record, "cpu_ms_per_query", 1000 * cpu_seconds / count);
    annb_record_put_figure(record, "prepare_share",
                           ann_real(&best->reply, "prepare_seconds") / seconds);
    annb_record_put_figure(record, "queriessize",
                           annb_record_figure(&record->fields, "index_bytes") / 1024 * seconds /
                               count);
    ann_value *counters = annb_value_put(&record->fields, "counters", annb_value_map());
    ANNB_EACH(total, ann_find(&best->reply, "counters")) {
        annb_put_real(counters, total->key, annb_value_number(total) / count);
    }
    annb_record_put_figure(record, "distcomps",
                           annb_record_figure(counters, ANN_COUNTER_DISTANCES));
}

static bool score(const annb_session *session, annb_corpus corpus, const pass *best,
                  annb_record *record, GError **error) {
    uint64_t count = session->bench->dataset->query_count;
    annb_scorer *scorer = annb_scorer_new(session->bench, corpus, count, record, error);
    if (!scorer) {
        return false;
    }
    const ann_id *answers = best->output.answers.data;
    for (uint64_t query = 0; query < count; query++) {
        annb_scorer_add(scorer, query, answers + query * session->bench->settings->k);
    }
    annb_scorer_finish(scorer);
    return put_latencies(best, count, session->bench->settings->batch, record, error);
}

bool annb_measure_passes(annb_session *session, annb_corpus corpus, uint64_t runs,
                         annb_record *record, GError **error) {
    annb_load_mark mark = annb_validity_mark(session, annb_session_pass_cores(session));
    g_auto(pass) best = {0};
    g_auto(pass) other = {0};
    g_autofree double *seconds = g_new(double, runs);
    ann_value *listed = annb_value_put(&record->fields, "pass_s", annb_value_list());
    for (uint64_t i = 0; i < runs; i++) {
        if (session->on_progress) {
            session->on_progress(session->progress_context, (double)i / (double)runs);
        }
        if (!run_pass(session, corpus, i == 0, &other, error)) {
            return false;
        }
        seconds[i] = ann_real(&other.reply, "seconds");
        annb_value_append(listed, annb_value_real(seconds[i]));
        if (i == 0 || seconds[i] < ann_real(&best.reply, "seconds")) {
            pass slower = best;
            best = other;
            other = slower;
        }
    }
    double helper_seconds = annb_validity_since(session, &mark, "queries", record);
    annb_pass_output_clear(&other.output);
    double own_seconds = ann_real(&best.reply, "cpu_seconds") * (double)runs;
    annb_percentile_sort(seconds, runs);
    annb_validity_check_passes(seconds, runs, record);
    put_speed(&best, (double)session->bench->dataset->query_count,
              annb_session_cpu_seconds(session, own_seconds, helper_seconds) / (double)runs,
              record);
    return annb_engine_check_plan(session, corpus, mark.cores, record, error) &&
           score(session, corpus, &best, record, error);
}
