/* A report for programs. A NULL anywhere makes jansson fail the whole value. */
#include "report/report.h"

#include "calibration/alike.h"

#include <math.h>

enum { REPORT_VERSION = 1, COVERAGE_STEPS = 20, MISTAKES_LISTED = 20, CONFUSIONS_LISTED = 100 };

static json_t *figure(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

static json_t *count(size_t value)
{
    return json_integer((json_int_t)value);
}

/* As a row's "labels" would have it. */
static json_t *label_json(const struct question *question, size_t option)
{
    struct str name = question->options[option].name;

    if (question->type == QUESTION_NOUL)
        return json_boolean(option == NOUL_YES);
    return question->type == QUESTION_SCORE ? count(option) : json_stringn(name.data, name.length);
}

/* These take over the item, and give the container, or NULL once anything has failed. */
static json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *put(json_t *object, struct str key, json_t *item)
{
    if (json_object_setn_new(object, key.data, key.length, item) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *metrics_json(const struct metrics *m, const struct question *question)
{
    json_t *json = json_pack(
        "{so so s[oo] so so so so so so so so so so}", "rows", count(m->count), "accuracy",
        figure(m->accuracy), "accuracy_interval", figure(m->accuracy_interval.low),
        figure(m->accuracy_interval.high), "majority_baseline", figure(m->majority), "macro_f1",
        figure(m->macro_f1), "auroc", figure(m->auroc), "brier", figure(m->brier), "log_loss",
        figure(m->log_loss), "ece", figure(m->ece), "confident", count(m->confident),
        "confident_wrong", count(m->confident_wrong), "coverage",
        figure(metrics_share(m->confident, m->count)), "confident_error",
        figure(metrics_share(m->confident_wrong, m->confident)));

    if (question->type == QUESTION_SCORE) {
        json = put(json, STR("mean_absolute_error"), figure(m->mean_absolute_error));
        json = put(json, STR("within"), count(m->within));
    }
    if (question->type == QUESTION_NOUL) {
        json = put(json, STR("precision"), figure(m->options[NOUL_YES].precision));
        json = put(json, STR("recall"), figure(m->options[NOUL_YES].recall));
        json = put(json, STR("miss_rate"),
                   figure(metrics_share(m->missed, m->options[NOUL_YES].labelled)));
    }
    return json;
}

static json_t *reasons_json(const struct metrics *m)
{
    json_t *json = json_object();

    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        if (m->reasons[reason] > 0)
            json = put(json, str_of(reason_names[reason]), count(m->reasons[reason]));
    return json;
}

static json_t *options_json(const struct metrics *m, const struct question *question)
{
    json_t *json = json_object();

    for (size_t k = 0; k < question->option_count; k++) {
        const struct option_metrics *o = &m->options[k];

        json = put(json, question->options[k].name,
                   json_pack("{so so so so so}", "labelled", count(o->labelled), "answered",
                             count(o->chosen), "precision", figure(o->precision), "recall",
                             figure(o->recall), "f1", figure(o->f1)));
    }
    return json;
}

static json_t *confusions_json(const struct metrics *m, const struct question *question)
{
    json_t *json = json_array();

    for (size_t i = 0; i < m->confusion_count && i < CONFUSIONS_LISTED; i++) {
        const struct confusion *c = &m->confusions[i];

        json =
            append(json, json_pack("{so so so}", "label", label_json(question, c->label), "answer",
                                   label_json(question, c->answer), "rows", count(c->count)));
    }
    return json;
}

static json_t *reliability_json(const struct metrics *m)
{
    json_t *json = json_array();

    for (const struct bin *bin = m->bins; bin < m->bins + RELIABILITY_BINS; bin++)
        if (bin->count > 0)
            json = append(json,
                          json_pack("{so so so}", "probability", figure(bin->probability),
                                    "accuracy", figure(bin->accuracy), "rows", count(bin->count)));
    return json;
}

static json_t *coverage_json(const struct metrics *m)
{
    json_t *json = json_array();

    for (size_t step = 1; step <= COVERAGE_STEPS; step++) {
        double share = metrics_share(step, COVERAGE_STEPS);

        json = append(json, json_pack("{so so}", "coverage", figure(share), "accuracy",
                                      figure(metrics_accuracy_at(m, share))));
    }
    return json;
}

static json_t *mistakes_json(const struct question_figures *figures, const struct dataset *dataset)
{
    const struct question *question = figures->question;
    struct mistake mistakes[MISTAKES_LISTED];
    size_t listed = report_list_mistakes(mistakes, MISTAKES_LISTED, figures, dataset);
    json_t *json = json_array();

    for (const struct mistake *m = mistakes; m < mistakes + listed; m++) {
        struct mistake_place place = report_place(m);
        json_t *mistake =
            json_pack("{so so so so ss sO so}", "line", count(m->example->line), "label",
                      label_json(question, m->label), "answer", label_json(question, m->answer),
                      "probability", figure(m->probability), "verdict",
                      m->is_confident ? "confident" : "review", "state",
                      m->example->request.state.json, "copies", count(m->copies));

        json = append(json, put(mistake, str_of(place.unit), count(place.number)));
    }
    return json;
}

static json_t *readiness_json(const struct question_figures *figures)
{
    CLEANUP(buffer) struct buffer text = {0};
    json_t *warnings = json_array();

    for (const struct report_warning *warning = report_warnings; warning->name; warning++)
        if (report_warns(&text, warning, figures))
            warnings = append(warnings, json_string(warning->name));

    enum readiness readiness = report_judge(&text, figures);
    return json_pack("{ss ss so so}", "result", readiness_names[readiness], "why",
                     text.failed ? NULL : text.data, "max_error", figure(figures->max_error),
                     "warnings", warnings);
}

static json_t *thresholds_json(struct thresholds thresholds)
{
    json_t *json = json_object();

    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (fit_threshold(&thresholds, side)->set)
            json = put(json, str_of(fit_threshold_name(side)),
                       figure(fit_threshold(&thresholds, side)->value));
    return json;
}

static json_t *behind_json(const struct leader_comparison *behind)
{
    return json_pack("{ss sb so so}", "model", behind->leader, "clearly", behind->is_clear,
                     "only_it_right", count(behind->only_leader), "only_this_right",
                     count(behind->only_own));
}

static json_t *pair_json(const struct question_figures *figures)
{
    static const char *const results[] = {
        [PAIR_BETTER] = "better", [PAIR_SAME] = "no_clear_gain", [PAIR_WORSE] = "worse"};
    const struct pair_comparison *pair = &figures->pair;

    if (pair->result == PAIR_UNCHECKED)
        return json_pack("{ss}", "result", "unchecked");

    json_t *alone = json_array();
    for (size_t v = 0; v < MAX_VIEWS; v++) {
        const struct metrics *m = &pair->alone[v];

        if (m->count > 0)
            alone = append(alone, json_pack("{ss so so so so}", "model", pair->names[v], "accuracy",
                                            figure(m->accuracy), "auroc", figure(m->auroc), "ece",
                                            figure(m->ece), "wrong",
                                            count(m->ranking[pair->answers - 1].wrong)));
    }
    return json_pack("{ss ss so so so}", "result", results[pair->result], "better_alone",
                     pair->names[pair->better], "answers", count(pair->answers), "wrong",
                     count(pair->pair_wrong), "alone", alone);
}

static json_t *question_json(const struct question_figures *figures, const struct dataset *dataset)
{
    const struct question *question = figures->question;
    const struct metrics *m = &figures->metrics;
    json_t *json = metrics_json(m, question);

    json = put(json, STR("type"), json_string(question_type_names[question->type]));
    json = put(json, STR("calibration"), json_string(figures->calibration));
    json = put(json, STR("rows_fitted_on"), count(figures->fitted_on));
    json = put(json, STR("readiness"), readiness_json(figures));
    json = put(json, STR("thresholds"), thresholds_json(figures->thresholds));
    if (figures->behind.leader)
        json = put(json, STR("behind"), behind_json(&figures->behind));
    json = put(json, STR("reasons"), reasons_json(m));
    if (figures->pair.result != PAIR_NONE)
        json = put(json, STR("pair"), pair_json(figures));
    json = put(json, STR("options"), options_json(m, question));
    json = put(json, STR("confusions"), confusions_json(m, question));
    json = put(json, STR("reliability"), reliability_json(m));
    json = put(json, STR("accuracy_by_coverage"), coverage_json(m));
    return put(json, STR("worst_mistakes"), mistakes_json(figures, dataset));
}

static json_t *evaluation_json(const struct evaluation *e, const struct dataset *dataset)
{
    json_t *questions = json_object(), *refused = json_array();

    for (const struct question_figures *f = e->questions; f < e->questions + dataset->topic_count;
         f++) {
        if (f->metrics.count > 0)
            questions = put(questions, f->question->id, question_json(f, dataset));
        else if (f->refusal)
            refused = append(refused, json_stringn(f->question->id.data, f->question->id.length));
    }
    return json_pack("{ss ss? so so s{so so so} so}", "model", e->model, "fingerprint",
                     e->fingerprint, "rows_refused", count(e->refused), "questions_refused",
                     refused, "latency", "requests", count(e->timed), "p50_ms",
                     figure(e->timed ? e->median_seconds * 1e3 : NAN), "p95_ms",
                     figure(e->timed ? e->slow_seconds * 1e3 : NAN), "questions", questions);
}

static bool write_document(struct buffer *out, json_t *owned, struct error *err)
{
    CLEANUP(json) json_t *json = owned;
    CLEANUP(mem) char *text = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(15));

    if (!text)
        return fail(err, ERR_MEMORY, "out of memory");
    buffer_printf(out, "%s\n", text);
    return buffer_check(out, err);
}

bool report_write_json(struct buffer *out, const struct report *report, struct error *err)
{
    const struct dataset *dataset = report->dataset;
    json_t *models = json_array();

    for (size_t i = 0; i < report->count; i++)
        models = append(models, evaluation_json(&report->evaluations[i], dataset));
    return write_document(out,
                          json_pack("{si sb so so so}", "version", REPORT_VERSION, "replay",
                                    dataset->replayed, "rows", count(dataset->example_count),
                                    "rows_unlabelled", count(dataset->unlabelled), "models",
                                    models),
                          err);
}

static json_t *threshold_json(const struct question_fit *result, enum side side)
{
    const struct threshold_search *search = &result->searches[side];
    struct thresholds thresholds = result->trained.fit.thresholds;

    if (search->found)
        return json_pack("{so so so}", "value", figure(fit_threshold(&thresholds, side)->value),
                         "passed", count(search->passed), "wrong", count(search->wrong));
    return json_pack("{sn so}", "value", "more_labels",
                     result->more_labels[side] ? count(result->more_labels[side]) : json_null());
}

static json_t *long_states_json(const struct question_fit *result)
{
    const struct fit *fit = &result->trained.fit;
    enum long_reading reading = fit->long_states.reading;
    enum combine combine =
        fit->long_states.combine ? fit->long_states.combine : question_combine(&fit->question);

    return json_pack("{so ss? ss?}", "rows", count(result->long_rows), "read",
                     reading ? fit_reading_names[reading] : NULL, "combine",
                     reading == READING_ALL ? combine_names[combine] : NULL);
}

static json_t *question_fit_json(const struct question_fit *result)
{
    const struct fit *fit = &result->trained.fit;
    json_t *models = json_array(), *thresholds = json_object(), *scarce = json_array();

    for (size_t v = 0; v < result->options.model_count && fit->views[v].used; v++) {
        const struct identity *model = &result->options.models[v];

        models = append(models,
                        json_pack("{ss ss sb ss* so}", "model", model->name, "method",
                                  train_method_names[result->trained.methods[v]], "words",
                                  fit->views[v].word_scale != 0, "readout",
                                  model->readouts ? model->readouts[fit->views[v].readout] : NULL,
                                  "share", figure(v ? 1 - fit->share : fit->share)));
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (result->searched[side])
            thresholds =
                put(thresholds, str_of(fit_threshold_name(side)), threshold_json(result, side));
    for (size_t k = 0; fit->scarce && k < fit->question.option_count; k++)
        if (fit->scarce[k])
            scarce = append(scarce, label_json(&fit->question, k));
    return json_pack("{so so so so so so so so so}", "rows_fitted", count(result->fitted),
                     "rows_repeated", count(result->repeats), "rows_train_only",
                     count(result->train_only), "scarce_options", scarce, "long_states",
                     long_states_json(result), "models", models, "thresholds", thresholds, "before",
                     metrics_json(&result->before, &fit->question), "after",
                     metrics_json(&result->after, &fit->question));
}

bool report_calibration_json(struct buffer *out, const struct calibrator *c, const char *id,
                             struct error *err)
{
    json_t *questions = json_object();

    for (const struct question_fit *l = c->questions; l < c->questions + c->question_count; l++)
        questions = put(questions, l->trained.fit.question.id, question_fit_json(l));
    return write_document(
        out,
        json_pack("{si ss so so ss so}", "version", REPORT_VERSION, "calibration", id, "max_error",
                  figure(c->targets.max_error > 0 ? c->targets.max_error : NAN), "max_miss",
                  figure(c->targets.max_miss > 0 ? c->targets.max_miss : NAN), "judged_on",
                  c->holdout > 0 ? "holdout" : "cross-validation", "questions", questions),
        err);
}
