#include "learn/question_fit.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "learn/familiar_rows.h"
#include "learn/scarce_options.h"

#include <math.h>

/* Never advise less than this many times the labels: a few more would pass only by chance. */
static const double LEAST_GROWTH = 1.25;

/* The rows that a fit is judged on. */
struct test_set {
    const struct question *question;
    const struct question_fit_options *options;
    struct observation *rows;
    size_t *places; /* of each among the training's rows, if it is one */
    size_t count;
    struct prediction *predictions; /* [count] */
    struct prediction *repeated;    /* [count]: as a state is answered when it comes again */
    bool checked;                   /* a second model took part in some answer */
};

/* The first mark that is held out, with all its rows. The share is of those drawn at random. */
static uint64_t first_held_out(const struct observation *rows, size_t count, size_t random,
                               double holdout)
{
    size_t wanted = (size_t)lround(holdout * (double)random);

    while (count > 0 && wanted > 0)
        wanted -= !rows[--count].train_only;
    return lround(holdout * (double)random) > 0 ? rows[count].mark : UINT64_MAX;
}

/* The same for the last rows: the first example that is held out. */
static size_t first_of_last(const struct observation *rows, size_t count, size_t random,
                            double holdout)
{
    size_t wanted = (size_t)lround(holdout * (double)random), first = 0;

    for (size_t step = SIZE_MAX / 2 + 1; step > 0; step /= 2) {
        size_t later = 0;

        for (size_t i = 0; i < count; i++)
            later += !rows[i].train_only && rows[i].example >= first + step;
        first += later >= wanted ? step : 0;
    }
    return first;
}

static bool is_judged_state(const struct observation *rows, size_t count, size_t row,
                            size_t first_example)
{
    size_t i = row;

    while (i > 0 && rows[i - 1].mark == rows[row].mark)
        i--;
    for (; i < count && rows[i].mark == rows[row].mark; i++)
        if (!rows[i].train_only && rows[i].example >= first_example)
            return true;
    return false;
}

/* Divides the rows between the training and the test. Without a holdout, all are trained on. */
static bool split(struct training *training, struct test_set *test, const struct observation *rows,
                  size_t count, struct arena *arena, struct error *err)
{
    struct observation *fitted = arena_alloc(arena, count, sizeof *fitted, err);
    double holdout = test->options->holdout;
    size_t random = 0;

    training->rows = fitted;
    test->rows = arena_alloc(arena, count, sizeof *test->rows, err);
    test->places = arena_alloc(arena, count, sizeof *test->places, err);
    if (!fitted || !test->rows || !test->places)
        return false;
    for (size_t i = 0; i < count; i++)
        random += !rows[i].train_only;

    bool by_order = test->options->holds_out_last;
    uint64_t first_mark = by_order ? 0 : first_held_out(rows, count, random, holdout);
    size_t first_example = by_order ? first_of_last(rows, count, random, holdout) : 0;
    for (size_t i = 0; i < count; i++) {
        bool held_out = holdout > 0 && rows[i].mark >= first_mark &&
                        is_judged_state(rows, count, i, first_example);

        if (!rows[i].train_only && (held_out || holdout == 0)) {
            test->places[test->count] = training->count;
            test->rows[test->count++] = rows[i];
        }
        if (!held_out)
            fitted[training->count++] = rows[i];
    }
    return true;
}

struct evidence question_fit_evidence(const struct question_fit_options *options,
                                      const struct observation *row, const struct fit *fit)
{
    struct evidence evidence = row->evidence[0];

    for (size_t v = 0; v < options->model_count; v++) {
        size_t readout = fit ? fit->views[v].readout : options->models[v].default_readout;

        evidence.views[v] = row->evidence[readout].views[v];
    }
    return evidence;
}

/* Puts a row's cross-validated logits in the evidence, and makes the fit leave them as they are. */
static void use_unseen_logits(struct fit *fit, struct evidence *evidence,
                              const struct trained *trained, size_t row)
{
    fit->words = (struct words){0};
    fit->familiarity = (struct familiarity){.set = trained->unfamiliar[row], .limit = -1};
    for (size_t v = 0; v < MAX_VIEWS && fit->views[v].used; v++) {
        fit->views[v] = (struct view_fit){true, fit->views[v].readout, .scale = 1};
        evidence->views[v].logits = trained->unseen[v] + row * fit->question.option_count;
        evidence->views[v].temperature = 1;
    }
}

static size_t tolerance(const struct test_set *test)
{
    return test->question->type == QUESTION_SCORE ? test->options->targets.within : 0;
}

/* Answers every row as the daemon would: with no fit, with one, or with its `unseen` logits. */
static bool predict(struct test_set *test, const struct fit *fit, const struct trained *unseen,
                    struct arena *arena, struct error *err)
{
    const struct answerer *answerer = &test->options->answerer;

    test->predictions = arena_alloc(arena, test->count, sizeof *test->predictions, err);
    for (size_t i = 0; test->predictions && i < test->count; i++) {
        CLEANUP(arena) struct arena scratch = {0};
        const struct observation *row = &test->rows[i];
        struct evidence evidence = question_fit_evidence(test->options, row, fit);
        struct fit used = fit ? *fit : (struct fit){0};
        struct answer answer = {0};

        if (unseen)
            use_unseen_logits(&used, &evidence, unseen, test->places[i]);
        if (!answerer->answer(answerer->context, row->example, &evidence, fit ? &used : NULL,
                              &answer, &scratch, err))
            return false;

        const double *p =
            arena_copy(arena, answer.probabilities, test->question->option_count, sizeof *p, err);
        if (!p)
            return false;
        test->predictions[i] =
            (struct prediction){p, row->label, answer.reasons, row->example, tolerance(test)};
        test->checked |= answer.check == CHECK_AGREED || answer.check == CHECK_DISAGREED;
    }
    return test->predictions;
}

/* A choice that is more likely wrong than right is never confident, even if the target allows. */
static bool is_a_guess(enum question_type type, double top, const struct targets *targets)
{
    return type == QUESTION_CHOICE && 1 - top > fmax(0.5, targets->max_error);
}

static double risk_of(const struct prediction *prediction, size_t options)
{
    struct prediction supposed = *prediction;
    double risk = 0;

    for (supposed.label = 0; supposed.label < options; supposed.label++)
        risk += prediction_is_wrong(&supposed, options) ? prediction->p[supposed.label] : 0;
    return risk;
}

static size_t count_repeats(const struct test_set *test)
{
    size_t repeats = 0;

    for (size_t i = 0; i < test->count; i++)
        repeats += test->rows[i].repeats;
    return repeats;
}

/* `by_request` counts a state as often as it came, and can only tighten the threshold in `out`. */
static bool search_side(struct threshold_search *out, const struct test_set *test, enum side side,
                        const struct targets *targets, bool by_request, struct error *err)
{
    CLEANUP(mem)
    struct threshold_answer *answers =
        mem_alloc(test->count + count_repeats(test), sizeof *answers, err);
    size_t options = test->question->option_count, count = 0, true_cases = 0;

    for (size_t i = 0; answers && i < test->count; i++) {
        size_t times = by_request ? 1 + test->rows[i].repeats : 1;
        const struct prediction *prediction = &(times > 1 ? test->repeated : test->predictions)[i];
        const double *p = prediction->p;
        double top = p[answer_top_option(p, options)];
        struct threshold_answer answer = {
            .strength =
                side == SIDE_ALL ? answer_confidence(test->question->type, p, options) : top,
            .risk = prediction->within ? risk_of(prediction, options) : 1 - top,
            .wrong = prediction_is_wrong(prediction, options)};

        true_cases += prediction->label == NOUL_YES ? times : 0;
        if ((prediction->reasons & ~REASON_BIT(REASON_LOW_CONFIDENCE)) == 0 &&
            fit_side(test->question->type, p) == side &&
            !is_a_guess(test->question->type, top, targets) &&
            (!by_request || answer.strength >= out->strength))
            while (times-- > 0)
                answers[count++] = answer;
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
    return (size_t)ceil((fmax(growth, LEAST_GROWTH) - 1) *
                        (double)(result->distinct - result->train_only));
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
        if (targets.max_error == 0 && targets.max_miss == 0)
            targets.max_error = DEFAULT_MAX_ERROR;
        result->searched[side] = (side != SIDE_ALL) == (fit->question.type == QUESTION_NOUL);
        if (!result->searched[side])
            continue;
        if (!search_side(search, test, side, &targets, false, err) ||
            (search->found && test->repeated &&
             !search_side(search, test, side, &targets, true, err)))
            return false;
        search->found &= !result->is_at_chance;

        double value =
            side == SIDE_NO ? round((1 - search->strength) * 1e6) / 1e6 : search->strength;
        result->more_labels[side] =
            search->found || result->is_at_chance ? 0 : labels_lacking(result, search, &targets);
        fit->unreachable[side] = !search->found;
        *fit_threshold(&fit->thresholds, side) = (struct threshold){search->found, value};
    }
    return true;
}

/* Where true cases are rare, a no to everything keeps any --max-error, and finds none of them. */
static bool compare_with_baselines(struct question_fit *result, const struct training *training,
                                   const struct test_set *test, struct arena *arena,
                                   struct error *err)
{
    struct metrics unseen;

    if (test->question->type != QUESTION_NOUL)
        return true;
    if (!metrics_measure(&unseen, test->question, test->predictions, test->count, arena, err))
        return false;
    result->is_at_chance = !baselines_beats_chance(&unseen);
    return baselines_measure(&result->baselines, training,
                             (struct observations){test->rows, test->count}, arena, err);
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
    size_t distinct = observations_sort(rows, count);
    struct test_set test = {question, options};
    struct training training = {.question = question,
                                .models = options->models,
                                .model_count = options->model_count,
                                .threads = options->threads,
                                .word_rows = options->word_rows};
    struct fit *fit = &out->trained.fit;

    if (!split(&training, &test, rows, distinct, arena, err))
        return false;
    *out = (struct question_fit){*options, .distinct = distinct, .fitted = training.count,
                                 .repeats = count - distinct, .judged = test.rows};
    for (size_t i = 0; i < distinct; i++)
        out->train_only += rows[i].train_only;
    if (training.count < FEWEST_ROWS || test.count == 0)
        return fail(err, ERR_INPUT, "it has %zu different rows to fit on%s, and needs at least %d",
                    training.count,
                    test.count == 0 && training.count > 0 ? " and none to judge on" : "",
                    FEWEST_ROWS);
    if (!predict(&test, NULL, NULL, arena, err) ||
        !metrics_measure(&out->before, question, test.predictions, test.count, arena, err))
        return false;
    training.share = share_at_start(&test);
    if (!train(&out->trained, &training, arena, err) ||
        !familiar_rows_fit(&out->trained, &training,
                           options->targets.max_error > 0 ? options->targets.max_error
                                                          : DEFAULT_MAX_ERROR,
                           arena, err) ||
        !scarce_options_fit(&out->trained, &training, arena, err))
        return false;
    fit->long_states = options->long_states;
    if (fit->long_states.reading == READING_ALL && rows->evidence->views[0].mute &&
        !fit->views[0].by_window && !fit->views[1].used)
        fit->long_states.combine = COMBINE_MEAN; /* which is what it was fitted on */
    fit->within = tolerance(&test);

    if (options->targets.by_request && count_repeats(&test) > 0) {
        if (!predict(&test, fit, NULL, arena, err))
            return false;
        test.repeated = test.predictions;
    }

    const struct trained *unseen = options->holdout > 0 ? NULL : &out->trained;
    if (!predict(&test, fit, unseen, arena, err) ||
        !compare_with_baselines(out, &training, &test, arena, err) ||
        !set_thresholds(out, &test, err) || !predict(&test, fit, unseen, arena, err))
        return false;
    out->predictions = test.predictions;
    return metrics_measure(&out->after, question, test.predictions, test.count, arena, err);
}
