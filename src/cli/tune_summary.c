#include "cli/tune_summary.h"

#include "base/host.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <math.h>

static const struct judged_question *calibrated_at(const struct tune_result *result, size_t topic)
{
    static const struct judged_question none;

    return result->calibrated ? &result->calibrated[topic] : &none;
}

/* A teacher's labels may be wrong, so matching them is not being right. */
static const char *accuracy_name(const struct tune_result *result)
{
    return result->teacher ? "agreement" : "accuracy";
}

static void print_training(const struct tune_result *result)
{
    const struct run_position *at = &result->at;

    if (result->teacher) {
        printf("%zu labels are model-labelled, by ", result->model_labels);
        terminal_print(stdout, str_of(result->teacher), 0);
        puts(". The figures below measure agreement with it.");
    }
    printf("Trained on %zu rows for %" PRIu64 " of %zu steps%s.\n", result->rows[USE_TRAIN],
           at->steps, schedule_steps(&result->schedule),
           result->ran_out_of_time ? ", as --time-limit allowed"
           : result->stopped_early ? ", until more were unlikely to help"
                                   : "");
    if (at->kept_step > 0)
        printf("Step %" PRIu64
               " is kept: it took the loss on %zu other rows from %.3f to %.3f%s.\n",
               at->kept_step, result->rows[USE_STOP], at->first_loss, at->kept_loss,
               at->kept_loss > at->first_loss ? ", which is within their noise" : "");
    else
        printf("No step lowered the loss on %zu other rows, so only the heads are new.\n",
               result->rows[USE_STOP]);
    if (result->long_rows > 0)
        printf("%zu rows are longer than a window: it reads %s.\n", result->long_rows,
               result->long_state == LONG_STATE_CUT ? "only the first" : "all the windows");
    putchar('\n');
}

static void print_figure(const char *name, const struct metrics *base, double before, double after)
{
    before = base->count > 0 ? before : NAN;
    if (isnan(before) && isnan(after))
        return;
    printf("  %-22s", name);
    printf(isnan(before) ? "         -" : "%10.3f", before);
    printf(isnan(after) ? "       -\n" : "%8.3f\n", after);
}

static void print_figures(const struct tune_result *result, const struct metrics *a,
                          const struct metrics *b)
{
    printf("  %-22s%10s%8s\n", "", "calibrate", "tuned");
    print_figure(accuracy_name(result), a, a->accuracy, b->accuracy);
    print_figure("AUROC", a, a->auroc, b->auroc);
    print_figure("mean absolute error", a, a->mean_absolute_error, b->mean_absolute_error);
    print_figure("log loss", a, a->log_loss, b->log_loss);
    print_figure("confident", a, metrics_share(a->confident, a->count),
                 metrics_share(b->confident, b->count));
    print_figure(result->teacher ? "  of those, disagreeing" : "  of those, wrong", a,
                 metrics_share(a->confident_wrong, a->confident),
                 metrics_share(b->confident_wrong, b->confident));
}

static void print_thresholds(const struct judged_question *tuned)
{
    struct thresholds thresholds = tuned->thresholds;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct threshold *threshold = fit_threshold(&thresholds, side);

        if (tuned->unreachable[side])
            printf(
                "  %s: none reaches the target on these rows, so such answers get no_threshold\n",
                fit_threshold_name(side));
        else if (threshold->set)
            printf("  %s: %g\n", fit_threshold_name(side), threshold->value);
        if (tuned->more_rows[side] > 0)
            printf(
                "    About %zu more rows to judge on may give one: add rows, or raise --holdout.\n",
                tuned->more_rows[side]);
    }
}

static void print_question(const struct tune_result *result, const struct question *question,
                           size_t topic)
{
    static const char *const results[] = {
        [TUNING_NO_BETTER] = "No better than `umpire calibrate`",
        [TUNING_AHEAD] = "Ahead of `umpire calibrate`, but no better than chance could make it",
        [TUNING_BETTER] = "Better than `umpire calibrate`"};
    const struct judged_question *base = calibrated_at(result, topic),
                                 *tuned = &result->tuned[topic];
    struct judged_difference difference = judge_compare(base, tuned);

    terminal_print(stdout, question->id, 0);
    printf(" (%s): ", question_type_names[question->type]);
    if (tuned->metrics.count == 0) {
        puts("taught, but too few rows are set aside to judge it, so its answers are "
             "uncalibrated\n");
        return;
    }
    printf("judged on %zu rows that were never trained on\n", tuned->metrics.count);
    print_figures(result, &base->metrics, &tuned->metrics);
    print_thresholds(tuned);
    if (difference.result != TUNING_UNJUDGED)
        printf("  %s: it gains %zu rows and loses %zu.\n", results[difference.result],
               difference.mended, difference.broken);
    putchar('\n');
}

void tune_summary_print(const struct tune_result *result, const struct tune_options *options,
                        const struct dataset *dataset)
{
    print_training(result);
    for (size_t t = 0; t < dataset->topic_count; t++)
        print_question(result, &dataset->topics[t].question, t);
    printf(
        "On rows like these, each threshold has %g%% confidence that at most %g%% of the answers\n"
        "that it passes %s.\n",
        100 * options->targets.confidence, 100 * options->targets.max_error,
        result->teacher ? "disagree with the teacher, which may itself be wrong" : "are wrong");
    fputs("Wrote the model. Use it with: umpire serve ", stdout);
    terminal_print(stdout, str_of(options->folder), 0);
    putchar('\n');
}

static json_t *figure_json(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

static json_t *thresholds_json(const struct judged_question *judged)
{
    CLEANUP(json) json_t *out = json_object();
    struct thresholds thresholds = judged->thresholds;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct threshold *threshold = fit_threshold(&thresholds, side);

        if ((threshold->set || judged->unreachable[side]) &&
            json_object_set_new(out, fit_threshold_name(side),
                                threshold->set ? json_real(threshold->value)
                                               : json_string("unreachable")) != 0)
            return NULL;
    }
    return TAKE(out);
}

static json_t *judged_json(const struct tune_result *result, const struct judged_question *judged)
{
    const struct metrics *m = &judged->metrics;

    if (m->count == 0)
        return json_null();
    return json_pack("{sIsososososIsIso}", "rows", (json_int_t)m->count, accuracy_name(result),
                     figure_json(m->accuracy), "auroc", figure_json(m->auroc),
                     "mean_absolute_error", figure_json(m->mean_absolute_error), "log_loss",
                     figure_json(m->log_loss), "confident", (json_int_t)m->confident,
                     "confident_wrong", (json_int_t)m->confident_wrong, "thresholds",
                     thresholds_json(judged));
}

static json_t *questions_json(const struct tune_result *result, const struct dataset *dataset)
{
    static const char *const results[] = {[TUNING_NO_BETTER] = "no_better",
                                          [TUNING_AHEAD] = "within_chance",
                                          [TUNING_BETTER] = "better"};
    CLEANUP(json) json_t *out = json_object();

    for (size_t t = 0; t < dataset->topic_count; t++) {
        const struct judged_question *base = calibrated_at(result, t), *tuned = &result->tuned[t];
        struct judged_difference d = judge_compare(base, tuned);
        struct str id = dataset->topics[t].question.id;

        if (json_object_setn_new(out, id.data, id.length,
                                 json_pack("{sososs?sIsI}", "calibrate", judged_json(result, base),
                                           "tuned", judged_json(result, tuned), "result",
                                           results[d.result], "gained", (json_int_t)d.mended,
                                           "lost", (json_int_t)d.broken)) != 0)
            return NULL;
    }
    return TAKE(out);
}

bool tune_summary_print_json(const struct tune_result *result, const struct dataset *dataset,
                             struct error *err)
{
    const struct run_position *at = &result->at;
    json_t *rows =
        json_pack("{sIsIsI}", "train", (json_int_t)result->rows[USE_TRAIN], "stop",
                  (json_int_t)result->rows[USE_STOP], "judge", (json_int_t)result->rows[USE_JUDGE]);
    json_t *training = json_pack(
        "{sIsIsfsIsIsIsIsososososbsb}", "epochs", (json_int_t)result->schedule.epochs,
        "rows_per_step", (json_int_t)result->schedule.rows_per_step, "learning_rate",
        result->schedule.peak_rate, "planned_steps", (json_int_t)schedule_steps(&result->schedule),
        "steps", (json_int_t)at->steps, "kept_step", (json_int_t)at->kept_step, "tokens",
        (json_int_t)at->tokens, "first_loss", figure_json(at->first_loss), "kept_loss",
        figure_json(at->kept_loss), "seconds", figure_json(at->seconds), "cpu_seconds",
        figure_json(at->cpu_seconds), "stopped_early", result->stopped_early, "ran_out_of_time",
        result->ran_out_of_time);

    return terminal_print_json(
        json_pack("{ssss?sIsosssosIso}", "base", result->base, "teacher", result->teacher,
                  "model_labelled", (json_int_t)result->model_labels, "rows", rows, "long_state",
                  long_state_names[result->long_state], "training", training, "peak_memory",
                  (json_int_t)host_resident_peak(), "questions", questions_json(result, dataset)),
        err);
}
