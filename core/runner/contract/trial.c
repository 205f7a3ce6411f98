/* Sends a trial's commands, and fences the answers in. */
#include "runner/contract/trial.h"

#include <inttypes.h>

#include "runner/engine.h"

/* Less than a page, since a worker maps whole pages and so the zone before the answers too. */
enum { FENCE_BYTES = 2048, FENCE_MARK = 0xa5 };

const annb_plugin *annb_trial_plugin(const annb_trial *trial) {
    return trial->session.build->algorithm->plugin;
}

void annb_trial_remark(annb_trial *trial, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *remark = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!annb_value_contains(trial->remarks, remark)) {
        annb_value_append(trial->remarks, annb_value_text(remark));
    }
}

bool annb_trial_call(annb_trial *trial, annb_message *command, GError **error) {
    annb_session *session = &trial->session;
    annb_remote_restart_timer(session->remote);
    if (annb_remote_call(session->remote, command, &session->budget.wide, &trial->reply, error)) {
        return true;
    }
    uint32_t kind = session->remote->has_ended ? ((annb_fault *)trial->fault.data)->kind : 0;
    if (kind == ANNB_FAULT_KEPT_ROWS) {
        g_prefix_error(error, "it used vectors, ids or columns after the fit or insert that lent "
                              "them had returned; copy what you keep: ");
    } else if (kind == ANNB_FAULT_READ_ONLY) {
        g_prefix_error(error, "it wrote to read-only memory, such as the rows or the queries; "
                              "change a copy: ");
    }
    return false;
}

bool annb_trial_order(annb_trial *trial, const char *name, GError **error) {
    annb_auto_message command = annb_message_command(name);
    return annb_trial_call(trial, &command, error);
}

static annb_buffer ids_of(const annb_trial *trial, annb_span rows) {
    return annb_buffer_slice(&trial->specimen.ids, rows.first * sizeof(ann_id),
                             (rows.end - rows.first) * sizeof(ann_id));
}

bool annb_trial_put_rows(const annb_trial *trial, annb_span rows, annb_message *command,
                         annb_buffer *columns, GError **error) {
    uint64_t count = rows.end - rows.first;
    annb_matrix vectors = annb_matrix_slice(&trial->specimen.rows, rows.first, count);
    annb_buffer ids = ids_of(trial, rows);
    annb_message_put_matrix(command, "rows", &vectors);
    annb_message_put_buffer(command, "ids", &ids);
    if (!trial->specimen.recipe.has_columns ||
        !annb_plugin_can(annb_trial_plugin(trial), "filter")) {
        return true;
    }
    if (!annb_commands_buffer(columns, ANNB_SPECIMEN_COLUMNS * count * sizeof(int64_t), error)) {
        return false;
    }
    for (uint64_t i = 0; i < ANNB_SPECIMEN_COLUMNS * count; i++) {
        ((int64_t *)columns->data)[i] = annb_specimen_attribute(i / count, rows.first + i % count);
    }
    annb_put_integer(&command->body, "column_count", ANNB_SPECIMEN_COLUMNS);
    annb_message_put_buffer(command, "columns", columns);
    return true;
}

bool annb_trial_configure(annb_trial *trial, const ann_value *setting, GError **error) {
    annb_auto_message command = annb_message_command("configure");
    annb_put_copy(&command.body, "arguments",
                  setting ? setting : annb_subject_best_setting(trial->session.build));
    return annb_trial_call(trial, &command, error);
}

/* It fits, unless `saved` names a folder. */
static bool make_index(annb_trial *trial, const char *saved, GError **error) {
    const annb_specimen *specimen = &trial->specimen;
    annb_session *session = &trial->session;
    /* Several threads even on one core, so that a parallel build is among what is checked. */
    uint32_t threads = CLAMP(annb_cores_of_index(&session->budget.wide), 2, 4);
    annb_auto_message command = annb_commands_build(
        annb_trial_plugin(trial), specimen->recipe.metric, &session->build->args, &specimen->rows,
        &specimen->ids, threads, session->budget.memory_limit);
    annb_put_integer(&command.body, "build_mode", specimen->recipe.mode);
    annb_put_text(&command.body, "saved", saved);
    trial->present = (annb_span){0, specimen->recipe.rows - specimen->recipe.spare_rows};
    annb_auto_buffer columns = {0};
    return annb_trial_put_rows(trial, trial->present, &command, &columns, error) &&
           annb_engine_start(session, &command, error) && annb_trial_call(trial, &command, error) &&
           annb_trial_order(trial, "size", error) && annb_trial_configure(trial, NULL, error);
}

bool annb_trial_build(annb_trial *trial, GError **error) {
    return make_index(trial, NULL, error);
}

static bool choose_build(annb_trial *trial, GError **error) {
    const annb_recipe *recipe = &trial->specimen.recipe;
    trial->builds = annb_subject_builds(trial->subject, recipe->metric, recipe->element,
                                        recipe->dimension, error);
    for (guint i = 0; trial->builds && i < trial->builds->len; i++) {
        const annb_build *build = trial->builds->pdata[i];
        if (build->mode == recipe->mode) {
            trial->session.build = build;
            trial->session.budget =
                annb_algorithm_budget(build->algorithm, trial->subject->settings, 0);
            return true;
        }
    }
    return trial->builds &&
           annb_point_fail(error, ANNB_STATUS_UNSUPPORTED, "its grid has no build");
}

static bool start_worker(annb_trial *trial, GError **error) {
    const annb_settings *settings = trial->subject->settings;
    annb_session *session = &trial->session;
    session->remote = annb_remote_start(session->budget.memory_limit, settings->timeout, error);
    if (!session->remote || !annb_commands_buffer(&trial->fault, sizeof(annb_fault), error)) {
        return false;
    }
    session->remote->echo = settings->verbose;
    annb_auto_message guard = annb_message_command("guard");
    annb_message_put_buffer(&guard, "fault", &trial->fault);
    return annb_plugin_load(annb_trial_plugin(trial), session->remote, &session->budget.wide, NULL,
                            error) &&
           annb_trial_call(trial, &guard, error);
}

bool annb_trial_open(annb_trial *trial, annb_recipe recipe, GError **error) {
    return annb_specimen_make(&trial->specimen, recipe, error) && choose_build(trial, error) &&
           start_worker(trial, error) && annb_trial_build(trial, error);
}

bool annb_trial_reload(annb_trial *trial, const char *saved, GError **error) {
    annb_session_close(&trial->session);
    annb_buffer_clear(&trial->fault);
    if (start_worker(trial, error) && make_index(trial, saved, error)) {
        return true;
    }
    g_prefix_error(error, "in `load`, ");
    return false;
}

void annb_trial_clear(annb_trial *trial) {
    annb_session_close(&trial->session);
    g_clear_pointer(&trial->builds, g_ptr_array_unref);
    annb_specimen_clear(&trial->specimen);
    annb_buffer_clear(&trial->fault);
    annb_buffer_clear(&trial->fenced);
    annb_value_clear(&trial->reply);
}

void annb_trial_put_question(const annb_trial *trial, annb_question question,
                             annb_message *command) {
    annb_message_put_matrix(command, "queries", &trial->specimen.queries);
    annb_put_integer(&command->body, "k", question.k);
    if (question.filter) {
        annb_filter filter = {.column = question.filter->column,
                              .rows.below = question.filter->below};
        annb_commands_put_filter(command, &filter);
    }
}

static bool is_untouched(const void *zone) {
    const unsigned char *bytes = zone;
    return bytes[0] == FENCE_MARK && memcmp(bytes, bytes + 1, FENCE_BYTES - 1) == 0;
}

bool annb_trial_blame(annb_question question, GError **error) {
    if (question.filter) {
        g_prefix_error(error, "column %" PRIu64 " below %" PRId64 ": ", question.filter->column,
                       question.filter->below);
    }
    g_prefix_error(error, "%sk = %u: ", question.batch ? "in a batch with " : "", question.k);
    return false;
}

bool annb_trial_ask(annb_trial *trial, annb_question question, GError **error) {
    uint64_t id_count = (uint64_t)ANNB_SPECIMEN_QUERIES * question.k;
    uint64_t bytes = id_count * sizeof(ann_id) + FENCE_BYTES;
    annb_auto_pass_output output = {0};
    annb_buffer_clear(&trial->fenced);
    if (!annb_commands_buffer(&trial->fenced, FENCE_BYTES + bytes, error) ||
        !annb_commands_buffer(&output.times, ANNB_SPECIMEN_QUERIES * sizeof(annb_timing), error)) {
        return false;
    }
    memset(trial->fenced.data, FENCE_MARK, trial->fenced.bytes);
    output.answers = annb_buffer_slice(&trial->fenced, FENCE_BYTES, bytes);
    trial->answers = output.answers.data;
    annb_auto_message command =
        annb_commands_pass(&trial->specimen.queries, question.k, question.batch, &output);
    annb_trial_put_question(trial, question, &command);
    bool answered = annb_trial_call(trial, &command, error);
    bool wrote_before = !is_untouched(trial->fenced.data);
    if (wrote_before || !is_untouched(trial->answers + id_count)) {
        g_clear_error(error);
        answered = annb_fail(error, "it wrote %s `ids`, which has k places for each query",
                             wrote_before ? "before the start of" : "past the end of");
    }
    return answered || annb_trial_blame(question, error);
}
