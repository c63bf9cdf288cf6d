#include "cli/calibrate_summary.h"

#include "cli/terminal.h"

#include <math.h>

static void print_method(const struct lesson *lesson, const struct course *course, size_t view)
{
    static const char *const descriptions[] = {
        [METHOD_NONE] = "left as it was, since nothing did clearly better",
        [METHOD_TEMPERATURE] = "a temperature",
        [METHOD_BIAS] = "a temperature and a bias for each option",
        [METHOD_FIELDS] = "a linear head on the state's numbers",
        [METHOD_HEAD] = "a linear head on its features",
    };
    const struct fit *fit = &lesson->trained.fit;
    const struct identity *model = &course->models[view];
    enum method method = lesson->trained.methods[view];

    fputs("  ", stdout);
    terminal_print(stdout, str_of(model->name), 0);
    if (!fit->views[view].used) {
        puts(": not asked, since it adds nothing here");
        return;
    }
    printf(": %s", descriptions[method]);
    if (method == METHOD_HEAD && fit->views[view].field_weights)
        fputs(" and the state's numbers", stdout);
    if (model->readouts)
        printf(", with the %s readout", model->readouts[fit->views[view].readout]);
    if (fit->views[1].used)
        printf("; %.0f%% of the pool", 100 * (view ? 1 - fit->share : fit->share));
    putchar('\n');
}

static void print_fields(const struct fit *fit)
{
    for (size_t i = 0; i < fit->field_count; i++) {
        fputs(i ? ", " : "  a state must now have: ", stdout);
        for (size_t level = 0; level < fit->fields[i].depth; level++) {
            fputs(level ? "." : "", stdout);
            terminal_print(stdout, str_of(fit->fields[i].path[level]), 0);
        }
    }
    if (fit->field_count > 0)
        putchar('\n');
}

static void print_change(const char *name, double before, double after)
{
    const double values[] = {before, after};

    if (isnan(before) && isnan(after))
        return;
    printf("  %-22s", name);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (isnan(values[i]))
            printf("%8s", "-");
        else
            printf("%8.3f", values[i]);
    }
    putchar('\n');
}

static void print_changes(const struct lesson *lesson, bool replayed)
{
    const struct metrics *a = &lesson->before, *b = &lesson->after;

    printf("  %-22s%8s%8s\n", "", "before", "after");
    print_change(replayed ? "agreement" : "accuracy", a->accuracy, b->accuracy);
    print_change("AUROC", a->auroc, b->auroc);
    print_change("mean absolute error", a->mean_absolute_error, b->mean_absolute_error);
    print_change("log loss", a->log_loss, b->log_loss);
    print_change("ECE", a->ece, b->ece);
    print_change("confident", share_of(a->confident, a->count), share_of(b->confident, b->count));
    print_change("  of those, wrong", share_of(a->confident_wrong, a->confident),
                 share_of(b->confident_wrong, b->confident));
    if (lesson->trained.fit.question.type == QUESTION_NOUL)
        print_change("true cases missed", share_of(a->missed, a->options[NOUL_YES].labelled),
                     share_of(b->missed, b->options[NOUL_YES].labelled));
}

static void print_shortfall(const struct lesson *lesson, enum side side,
                            const struct targets *targets)
{
    const struct threshold_search *search = &lesson->searches[side];

    puts("none reaches the target, so these answers get no_threshold.");
    if (search->true_cases_needed > 0)
        printf(
            "    Showing a miss rate of %g%% takes at least %zu true cases, and there are %zu.\n",
            100 * targets->max_miss, search->true_cases_needed,
            lesson->after.options[NOUL_YES].labelled);
    else if (search->passed == 0)
        puts("    No row got such an answer that was free of other reasons for review.");
    else
        printf("    The nearest passes %zu rows, with %zu wrong.\n", search->passed, search->wrong);
    if (lesson->more_labels[side] > 0)
        printf("    About %zu more labelled rows like these should give one.\n",
               lesson->more_labels[side]);
    else
        puts("    More labels would help only by making the answers better: try many more, another "
             "model or a looser target.");
}

static void print_thresholds(const struct lesson *lesson, const struct targets *targets)
{
    struct thresholds thresholds = lesson->trained.fit.thresholds;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct threshold_search *search = &lesson->searches[side];

        if (!lesson->searched[side])
            continue;
        printf("  %s: ", fit_threshold_name(side));
        if (search->found)
            printf("%g passes %zu rows, with %zu wrong\n", fit_threshold(&thresholds, side)->value,
                   search->passed, search->wrong);
        else
            print_shortfall(lesson, side, targets);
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

static void print_lesson(const struct lesson *lesson, const struct course *course, bool replayed)
{
    const struct fit *fit = &lesson->trained.fit;

    terminal_print(stdout, fit->question.id, 0);
    printf(" (%s): fitted on %zu rows, ", question_type_names[fit->question.type], lesson->fitted);
    if (course->holdout > 0)
        printf("judged on %zu others\n", lesson->after.count);
    else
        printf("judged by %zu-fold cross-validation\n", lesson->trained.folds);
    if (lesson->repeats > 0)
        printf("  %zu more rows repeat others, and are left out\n", lesson->repeats);
    if (lesson->unlabelled_options > 0)
        printf("  %zu of the %zu options have no label, and will seldom be answered\n",
               lesson->unlabelled_options, fit->question.option_count);
    for (size_t v = 0; v < course->model_count; v++)
        print_method(lesson, course, v);
    print_fields(fit);
    print_changes(lesson, replayed);
    print_other_reasons(&lesson->after);
    print_thresholds(lesson, &course->targets);
    putchar('\n');
}

static void print_promise(const struct course *course)
{
    const struct targets *targets = &course->targets;

    printf("On rows like these, each threshold has %g%% confidence of keeping\n",
           100 * targets->confidence);
    if (targets->max_error > 0)
        printf("  wrong answers to at most %g%% of those that it passes\n",
               100 * targets->max_error);
    if (targets->max_miss > 0)
        printf("  true cases passed as a confident no to at most %g%% of all true cases\n",
               100 * targets->max_miss);
    if (course->holdout == 0)
        puts("The bound is approximate, since it rests on cross-validation; see --holdout.");
}

void print_course(const struct course *course, bool replayed)
{
    bool promised = false;

    for (size_t i = 0; i < course->lesson_count; i++) {
        print_lesson(&course->lessons[i], course, replayed);
        for (enum side side = 0; side < SIDE_COUNT; side++)
            promised |= course->lessons[i].searches[side].found;
    }
    if (promised)
        print_promise(course);
    else if (course->targets.max_error == 0 && course->targets.max_miss == 0)
        puts("No threshold was asked for; --max-error 0.05 would fit one.");
}
