#include "cli/calibrate_summary.h"

#include "calibration/alike.h"
#include "cli/terminal.h"
#include "learn/long_states.h"

#include <math.h>

static void print_method(const struct question_fit *result, size_t view)
{
    static const char *const descriptions[] = {
        [METHOD_NONE] = "left as it was, since nothing did clearly better",
        [METHOD_TEMPERATURE] = "a temperature",
        [METHOD_BIAS] = "a temperature and a bias for each option",
        [METHOD_FIELDS] = "a linear head on the state's numbers",
        [METHOD_HEAD] = "a linear head on its features",
    };
    const struct fit *fit = &result->trained.fit;
    const struct identity *model = &result->options.models[view];
    enum method method = result->trained.methods[view];

    fputs("  ", stdout);
    terminal_print(stdout, str_of(model->name), 0);
    if (!fit->views[view].used) {
        puts(": not asked, since it adds nothing here");
        return;
    }
    bool has_words = fit->views[view].word_scale != 0;
    printf(": %s", has_words && method == METHOD_NONE ? "its own answer" : descriptions[method]);
    if (method == METHOD_HEAD && fit->views[view].field_weights)
        fputs(" and the state's numbers", stdout);
    if (has_words)
        printf(", mixed with weights on %zu words and pairs", fit->words.count);
    if (model->readouts)
        printf(", with the %s readout", model->readouts[fit->views[view].readout]);
    if (fit->views[1].used)
        printf("; %.0f%% of the pool", 100 * (view ? 1 - fit->share : fit->share));
    putchar('\n');
}

static void print_field_name(const struct state_field *field)
{
    for (size_t level = 0; level < field->depth; level++) {
        fputs(level ? "." : "", stdout);
        terminal_print(stdout, str_of(field->path[level]), 0);
    }
}

static void print_baselines(const struct baselines *baselines)
{
    for (size_t i = 0; i < baselines->count && !isnan(baselines->aurocs[i]); i++) {
        fputs("  ", stdout);
        print_field_name(&baselines->fields[i]);
        printf(" alone has AUROC %.3f\n", fmax(baselines->aurocs[i], 1 - baselines->aurocs[i]));
    }
}

static void print_fields(const struct fit *fit)
{
    for (size_t i = 0; i < fit->field_count; i++) {
        fputs(i ? ", " : "  a state must now have: ", stdout);
        print_field_name(&fit->fields[i]);
    }
    if (fit->field_count > 0)
        putchar('\n');
}

static void print_scarce(const struct fit *fit)
{
    if (!fit->scarce)
        return;
    fputs("  too few labels, so answered from the description and with no bound:", stdout);
    for (size_t k = 0, listed = 0; k < fit->question.option_count; k++) {
        if (fit->scarce[k]) {
            fputs(listed++ ? ", " : " ", stdout);
            terminal_print(stdout, labels_option_title(&fit->question, k), 0);
        }
    }
    putchar('\n');
}

static void print_long_states(const struct question_fit *result)
{
    const struct fit *fit = &result->trained.fit;
    enum combine combine = fit->long_states.combine;

    if (result->long_rows == 0)
        return;
    printf("  %zu rows are longer than a window: ", result->long_rows);
    if (fit->long_states.reading == READING_START)
        printf("the model reads only the first window%s\n",
               fit->words.weights ? ", and the words are counted in all of the text" : "");
    else if (fit->long_states.reading == READING_ALL)
        printf("the model reads all the windows, combined by %s\n",
               combine_names[combine ? combine : question_combine(&fit->question)]);
    else
        printf("it takes %d to vouch for such states\n", FEWEST_LONG_ROWS);
}

static void print_change(const char *name, double before, double after)
{
    if (isnan(before) && isnan(after))
        return;
    printf("  %-22s", name);
    printf(isnan(before) ? "       -" : "%8.3f", before);
    printf(isnan(after) ? "       -\n" : "%8.3f\n", after);
}

static void print_changes(const struct question_fit *result, bool replayed)
{
    const struct metrics *a = &result->before, *b = &result->after;

    printf("  %-22s%8s%8s\n", "", "before", "after");
    print_change(replayed ? "agreement" : "accuracy", a->accuracy, b->accuracy);
    print_change("AUROC", a->auroc, b->auroc);
    print_change("mean absolute error", a->mean_absolute_error, b->mean_absolute_error);
    print_change("log loss", a->log_loss, b->log_loss);
    print_change("ECE", a->ece, b->ece);
    print_change("confident", metrics_share(a->confident, a->count),
                 metrics_share(b->confident, b->count));
    print_change("  of those, wrong", metrics_share(a->confident_wrong, a->confident),
                 metrics_share(b->confident_wrong, b->confident));
    if (result->trained.fit.question.type == QUESTION_NOUL)
        print_change("true cases missed", metrics_share(a->missed, a->options[NOUL_YES].labelled),
                     metrics_share(b->missed, b->options[NOUL_YES].labelled));
}

static void print_shortfall(const struct question_fit *result, enum side side,
                            const struct targets *targets)
{
    const struct threshold_search *search = &result->searches[side];

    puts("none reaches the target, so these answers get no_threshold.");
    if (search->true_cases_needed > 0)
        printf(
            "    Showing a miss rate of %g%% takes at least %zu true cases, and there are %zu.\n",
            100 * targets->max_miss, search->true_cases_needed,
            result->after.options[NOUL_YES].labelled);
    else if (search->passed == 0)
        puts("    No row got such an answer that was free of other reasons for review.");
    else
        printf("    The nearest passes %zu rows, with %zu wrong.\n", search->passed, search->wrong);
    if (result->more_labels[side] > 0)
        printf("    If new rows do as well as these, about %zu more would give one.\n"
               "    Until then a looser target may, or a person reviews all these answers.\n",
               result->more_labels[side]);
    else
        puts("    Nothing here shows that more rows would give one; another model or a looser "
             "target may.");
}

static void print_thresholds(const struct question_fit *result, const struct targets *targets)
{
    struct thresholds thresholds = result->trained.fit.thresholds;

    if (result->is_at_chance) {
        printf(
            "  On these rows, of which %zu are true, the fit is not clearly better than chance,\n"
            "  so it has no thresholds and every answer gets no_threshold.\n",
            result->after.options[NOUL_YES].labelled);
        return;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct threshold_search *search = &result->searches[side];

        if (!result->searched[side])
            continue;
        printf("  %s: ", fit_threshold_name(side));
        if (search->found)
            printf("%g passes %zu rows, with %zu wrong\n", fit_threshold(&thresholds, side)->value,
                   search->passed, search->wrong);
        else
            print_shortfall(result, side, targets);
    }
}

static void print_other_reasons(const struct metrics *m)
{
    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        if (m->reasons[reason] > 0 && reason != REASON_LOW_CONFIDENCE &&
            reason != REASON_NO_THRESHOLD)
            printf("  %zu rows go to review for %s, however confident\n", m->reasons[reason],
                   reason_names[reason]);
}

static void print_question(const struct question_fit *result, const struct calibrator *c,
                           bool replayed)
{
    const struct fit *fit = &result->trained.fit;

    terminal_print(stdout, fit->question.id, 0);
    printf(" (%s): fitted on %zu rows, ", question_type_names[fit->question.type], result->fitted);
    if (c->holdout > 0)
        printf("judged on %zu %s\n", result->after.count,
               c->holds_out_last ? "later ones" : "others");
    else
        printf("judged by %zu-fold cross-validation\n", result->trained.folds);
    if (result->repeats > 0)
        printf("  %zu more rows repeat others, and are left out\n", result->repeats);
    if (result->train_only > 0)
        printf("  %zu rows were not drawn at random, so they only train\n", result->train_only);
    for (size_t v = 0; v < result->options.model_count; v++)
        print_method(result, v);
    print_fields(fit);
    print_long_states(result);
    print_scarce(fit);
    print_changes(result, replayed);
    print_baselines(&result->baselines);
    print_other_reasons(&result->after);
    print_thresholds(result, &c->targets);
    putchar('\n');
}

static void print_promise(const struct calibrator *c)
{
    const struct targets *targets = &c->targets;

    printf("On rows like these, each threshold has %g%% confidence of keeping\n",
           100 * targets->confidence);
    if (targets->max_error > 0)
        printf("  wrong answers to at most %g%% of those that it passes\n",
               100 * targets->max_error);
    if (targets->within > 0)
        printf("  where a score is wrong only if it is more than %zu off\n", targets->within);
    if (targets->max_error == 0)
        printf("  wrong answers to at most %g%% of those that it passes, except a noul's no\n",
               100 * DEFAULT_MAX_ERROR);
    if (targets->max_miss > 0)
        printf("  true cases passed as a confident no to at most %g%% of all true cases\n",
               100 * targets->max_miss);
    if (c->holdout == 0)
        puts("The bound is approximate, since it rests on cross-validation; see --holdout.");
}

void calibrate_summary_print(const struct calibrator *c, bool replayed)
{
    bool promised = false;

    for (size_t i = 0; i < c->question_count; i++) {
        print_question(&c->questions[i], c, replayed);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            promised |= c->questions[i].searches[side].found;
    }
    if (promised)
        print_promise(c);
}
