#include "learn/question_fit.h"

#include "base/mem.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Never advise less than this many times the labels: a few more would pass only by chance. */
static const double LEAST_GROWTH = 1.25;

/* The rows that a fit is judged on. */
struct test_set {
    const struct question *question;
    const struct question_fit_options *options;
    const struct observation *rows;
    size_t count;
    struct prediction *predictions; /* [count] */
    bool checked;                   /* a second model took part in some answer */
};

static int by_mark(const void *a, const void *b)
{
    const struct observation *x = a, *y = b;

    if (x->mark != y->mark)
        return x->mark < y->mark ? -1 : 1;
    if (x->label != y->label)
        return x->label < y->label ? -1 : 1;
    return (x->example > y->example) - (x->example < y->example);
}

/* The binomial tests assume independent rows. Sorting by mark, a hash, also shuffles them. */
static size_t drop_repeats(struct observation *rows, size_t count)
{
    size_t kept = 0;

    qsort(rows, count, sizeof *rows, by_mark);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || rows[i].mark != rows[kept - 1].mark ||
            rows[i].label != rows[kept - 1].label)
            rows[kept++] = rows[i];
    return kept;
}

/* The rows to fit on come first. Rows with one mark stay together. */
static size_t split(const struct observation *rows, size_t count, double holdout)
{
    size_t fitted = count - (size_t)lround(holdout * (double)count);

    while (fitted > 0 && fitted < count && rows[fitted].mark == rows[fitted - 1].mark)
        fitted--;
    return fitted;
}

/* A row's evidence with the fit's readouts, or the default ones. */
static struct evidence evidence_for(const struct test_set *test, size_t row, const struct fit *fit)
{
    const struct evidence *all = test->rows[row].evidence;
    struct evidence evidence = all[0];

    for (size_t v = 0; v < test->options->model_count; v++) {
        size_t readout = fit ? fit->views[v].readout : test->options->models[v].default_readout;

        evidence.views[v] = all[readout].views[v];
    }
    return evidence;
}

/* Puts a row's cross-validated logits in the evidence, and makes the fit leave them as they are. */
static void use_unseen_logits(struct fit *fit, struct evidence *evidence,
                              const float *const *unseen, size_t row)
{
    for (size_t v = 0; v < MAX_VIEWS && fit->views[v].used; v++) {
        fit->views[v] = (struct view_fit){true, fit->views[v].readout, .scale = 1};
        evidence->views[v].logits = unseen[v] + row * fit->question.option_count;
        evidence->views[v].temperature = 1;
    }
}

/* Answers every row as the daemon would: with no fit, with one, or with its `unseen` logits. */
static bool predict(struct test_set *test, const struct fit *fit, const float *const *unseen,
                    struct arena *arena, struct error *err)
{
    const struct answerer *answerer = &test->options->answerer;

    test->predictions = arena_alloc(arena, test->count, sizeof *test->predictions, err);
    for (size_t i = 0; test->predictions && i < test->count; i++) {
        CLEANUP(arena) struct arena scratch = {0};
        const struct observation *row = &test->rows[i];
        struct evidence evidence = evidence_for(test, i, fit);
        struct fit used = fit ? *fit : (struct fit){0};
        struct answer answer = {0};

        if (unseen)
            use_unseen_logits(&used, &evidence, unseen, i);
        if (!answerer->answer(answerer->context, row->example, &evidence, fit ? &used : NULL,
                              &answer, &scratch, err))
            return false;

        const double *p =
            arena_copy(arena, answer.probabilities, test->question->option_count, sizeof *p, err);
        if (!p)
            return false;
        test->predictions[i] = (struct prediction){p, row->label, answer.reasons, row->example};
        test->checked |= answer.check == CHECK_AGREED || answer.check == CHECK_DISAGREED;
    }
    return test->predictions;
}

/* A choice that is more likely wrong than right is never confident, even if the target allows. */
static bool is_a_guess(enum question_type type, double top, const struct targets *targets)
{
    return type == QUESTION_CHOICE && 1 - top > fmax(0.5, targets->max_error);
}

static bool search_side(struct threshold_search *out, const struct test_set *test, enum side side,
                        const struct targets *targets, struct error *err)
{
    CLEANUP(mem)
    struct threshold_answer *answers = mem_alloc(test->count, sizeof *answers, err);
    size_t options = test->question->option_count, count = 0, true_cases = 0;

    for (size_t i = 0; answers && i < test->count; i++) {
        const struct prediction *prediction = &test->predictions[i];
        const double *p = prediction->p;
        double top = p[answer_top_option(p, options)];

        true_cases += prediction->label == NOUL_YES;
        if ((prediction->reasons & ~REASON_BIT(REASON_LOW_CONFIDENCE)) == 0 &&
            fit_side(test->question->type, p) == side &&
            !is_a_guess(test->question->type, top, targets))
            answers[count++] = (struct threshold_answer){
                .strength =
                    side == SIDE_ALL ? answer_confidence(test->question->type, p, options) : top,
                .risk = 1 - top,
                .wrong = prediction_is_wrong(prediction, options)};
    }
    return answers && threshold_find(out, answers, count, true_cases, targets, err);
}

/* How many more labels should give a threshold, if new rows are like these. */
static size_t labels_lacking(const struct question_fit *result,
                             const struct threshold_search *search, const struct targets *targets)
{
    double growth = 0;

    if (targets->max_error > 0 && search->answers_needed == 0)
        return 0;
    if (targets->max_error > 0)
        growth = metrics_share(search->answers_needed, search->passed);
    if (search->true_cases_needed > 0)
        growth =
            fmax(growth, metrics_share(search->true_cases_needed,
                                       max_size(result->before.options[NOUL_YES].labelled, 1)));
    if (growth == 0)
        return 0;
    return (size_t)ceil((fmax(growth, LEAST_GROWTH) - 1) * (double)result->distinct);
}

static bool set_thresholds(struct question_fit *result, const struct test_set *test,
                           struct error *err)
{
    struct fit *fit = &result->trained.fit;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct threshold_search *search = &result->searches[side];
        struct targets targets = test->options->targets;

        if (side != SIDE_NO)
            targets.max_miss = 0;
        result->searched[side] = (side != SIDE_ALL) == (fit->question.type == QUESTION_NOUL) &&
                                 (targets.max_error > 0 || targets.max_miss > 0);
        if (!result->searched[side])
            continue;
        if (!search_side(search, test, side, &targets, err))
            return false;

        double value =
            side == SIDE_NO ? round((1 - search->strength) * 1e6) / 1e6 : search->strength;
        result->more_labels[side] = search->found ? 0 : labels_lacking(result, search, &targets);
        fit->unreachable[side] = !search->found;
        *fit_threshold(&fit->thresholds, side) = (struct threshold){search->found, value};
    }
    return true;
}

static size_t count_unlabelled(const struct question *question, const struct observation *rows,
                               size_t count)
{
    bool seen[MAX_OPTIONS] = {0};
    size_t unlabelled = question->option_count;

    for (size_t i = 0; i < count; i++) {
        unlabelled -= !seen[rows[i].label];
        seen[rows[i].label] = true;
    }
    return unlabelled;
}

/* The first model's share of an uncalibrated answer. */
static double share_at_start(const struct test_set *test)
{
    const struct view *views = test->rows[0].evidence[0].views;

    if (test->options->model_count > 1 && views[0].mute && !views[1].mute)
        return 0;
    return test->checked ? 0.5 : 1;
}

bool question_fit_learn(struct question_fit *out, const struct question *question,
                        struct observation *rows, size_t count,
                        const struct question_fit_options *options, struct arena *arena,
                        struct error *err)
{
    size_t distinct = drop_repeats(rows, count), fitted = split(rows, distinct, options->holdout);
    size_t first = options->holdout > 0 ? fitted : 0;
    struct test_set test = {question, options, rows + first, distinct - first};

    *out = (struct question_fit){options->models, options->model_count, .distinct = distinct,
                                 .fitted = fitted, .repeats = count - distinct};
    if (fitted < FEWEST_ROWS || test.count == 0)
        return fail(err, ERR_INPUT, "it has %zu different rows to fit on%s, and needs at least %d",
                    fitted, test.count == 0 && fitted > 0 ? " and none to hold out" : "",
                    FEWEST_ROWS);
    out->unlabelled_options = count_unlabelled(question, rows, fitted);
    if (!predict(&test, NULL, NULL, arena, err) ||
        !metrics_measure(&out->before, question, test.predictions, test.count, arena, err))
        return false;

    struct training training = {.question = question,
                                .rows = rows,
                                .count = fitted,
                                .models = options->models,
                                .model_count = options->model_count,
                                .share = share_at_start(&test),
                                .threads = options->threads};
    const float *const *unseen = options->holdout > 0 ? NULL : out->trained.unseen;
    return train(&out->trained, &training, arena, err) &&
           predict(&test, &out->trained.fit, unseen, arena, err) &&
           set_thresholds(out, &test, err) &&
           predict(&test, &out->trained.fit, unseen, arena, err) &&
           metrics_measure(&out->after, question, test.predictions, test.count, arena, err);
}
