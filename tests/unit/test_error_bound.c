/* The whole of calibration, many times over, on a world whose truth is known: each time a new
 * sample is fitted, and the thresholds are then tried on a large sample that nothing has seen,
 * whose rows count by their true chance of each label. */
#include "unit.h"

#include "base/mem.h"
#include "base/random.h"
#include "calibration/distribution.h"
#include "learn/question_fit.h"

#include <math.h>
#include <stdlib.h>

enum { OPTIONS = 3, MOST_FEATURES = 64, UNSEEN = 4000, MOST_ROWS = 1000 };

/* For each world. `test_error_bound 500` runs more, and the slow worlds too. */
enum { USUAL_TRIALS = 100 };
static size_t trials = USUAL_TRIALS;

/* In a long run, 5%. In the usual one, a count that a rate of 5% exceeds once in 87 times. */
static size_t breaches_allowed(void)
{
    return trials == USUAL_TRIALS ? 10 : trials / 20;
}

struct world {
    enum question_type type;
    double prevalence; /* of a noul's true cases */
    double gap;        /* between the options' features */
    double label_noise;
    size_t rows, copies;  /* of each row */
    size_t idle_features; /* that say nothing, and invite overfitting */
    struct question_fit_options options;
};

struct drawn {
    float logits[OPTIONS], features[MOST_FEATURES];
    double truth[OPTIONS];
    struct evidence evidence;
    size_t label;
};

struct tally {
    size_t found, breaches;
    double passed, possible; /* sums of the shares of rows */
};

static const struct question_option OPTION_NAMES[OPTIONS];

static double normal(uint64_t *seed)
{
    return sqrt(-2 * log(1 - random_unit(seed))) * cos(2 * M_PI * random_unit(seed));
}

/* The model's own logits are far too sure, and lean to the first option. */
static void draw(struct drawn *row, const struct world *w, const struct question *question,
                 uint64_t *seed)
{
    size_t options = question->option_count;
    size_t kind = options == 2 ? random_unit(seed) < w->prevalence : random_below(seed, options);
    size_t features = OPTIONS + w->idle_features;
    float log_odds[OPTIONS] = {0};

    for (size_t j = 0; j < features; j++)
        row->features[j] = (float)(10 + normal(seed) + (j == kind ? w->gap : 0));
    for (size_t k = 0; k < options; k++)
        row->logits[k] = (float)(4 * (normal(seed) + (k == kind)) + (k == 0 ? 3 : 0));
    for (size_t k = 0; k < options; k++)
        log_odds[k] =
            (float)(w->gap * (row->features[k] - 10) + (row->logits[k] - (k == 0 ? 3.0f : 0)) / 4 +
                    (options == 2 ? log(k ? w->prevalence : 1 - w->prevalence) : 0));
    distribution_softmax(row->truth, log_odds, options);
    for (size_t k = 0; k < options; k++)
        row->truth[k] += w->label_noise * (1 / (double)options - row->truth[k]);
    row->label = random_unit(seed) < w->label_noise ? random_below(seed, options) : kind;
    row->evidence = (struct evidence){question, .views[0] = {.status = VIEW_PRESENT,
                                                             .logits = row->logits,
                                                             .features = row->features,
                                                             .feature_count = features,
                                                             .temperature = 2}};
}

static bool passes(const struct fit *fit, const double *p)
{
    const struct thresholds *t = &fit->thresholds;
    enum side side = fit_side(fit->question.type, p);

    if (side == SIDE_ALL)
        return t->min_confidence.set &&
               answer_confidence(QUESTION_CHOICE, p, OPTIONS) >= t->min_confidence.value;
    if (side == SIDE_YES)
        return t->yes_above.set && p[NOUL_YES] >= t->yes_above.value;
    return t->no_below.set && p[NOUL_YES] <= t->no_below.value;
}

/* Gives the reasons for review. */
static unsigned answer_with(double *p, const struct fit *fit, const struct evidence *evidence)
{
    double own[OPTIONS];
    struct calibrated out = {p, {own}};

    fit_apply(fit, evidence, &out);
    return out.reasons | (passes(fit, p) ? 0 : REASON_BIT(REASON_LOW_CONFIDENCE));
}

static bool plain_answer(const void *context, size_t example, const struct evidence *evidence,
                         const struct fit *fit, struct answer *answer, struct arena *arena,
                         struct error *err)
{
    double *p = arena_alloc(arena, OPTIONS, sizeof *p, err);

    (void)context, (void)example;
    answer->reasons = fit ? answer_with(p, fit, evidence) : REASON_BIT(REASON_LOW_CONFIDENCE);
    if (!fit)
        distribution_softmax(p, evidence->views[0].logits, evidence->question->option_count);
    answer->probabilities = p;
    return true;
}

static int surest_first(const void *a, const void *b)
{
    double x = ((const struct threshold_answer *)a)->strength,
           y = ((const struct threshold_answer *)b)->strength;

    return (x < y) - (x > y);
}

/* Compares one side's threshold with the best that knowing the truth would give. */
static void audit(struct tally *tally, const struct world *w, const struct fit *fit, enum side side,
                  const struct drawn *unseen)
{
    static struct threshold_answer all[UNSEEN];
    const struct targets *targets = &w->options.targets;
    size_t count = 0, passed = 0, possible = 0;
    double wrong = 0, true_cases = 0, errors = 0;

    for (const struct drawn *row = unseen; row < unseen + UNSEEN; row++) {
        double p[OPTIONS];
        bool confident = answer_with(p, fit, &row->evidence) == 0;

        true_cases += row->truth[NOUL_YES];
        if (fit_side(fit->question.type, p) != side)
            continue;

        size_t answer = answer_top_option(p, fit->question.option_count);
        all[count++] = (struct threshold_answer){p[answer], 1 - row->truth[answer]};
        passed += confident;
        wrong += confident ? 1 - row->truth[answer] : 0;
    }

    double misses = targets->max_miss * true_cases;
    qsort(all, count, sizeof *all, surest_first);
    for (size_t n = 1; n <= count; n++) {
        errors += all[n - 1].risk;
        if (errors <= (misses > 0 ? misses : targets->max_error * (double)n))
            possible = n;
    }
    tally->found += passed > 0;
    tally->breaches += wrong > (misses > 0 ? misses : targets->max_error * (double)passed);
    tally->passed += metrics_share(passed, UNSEEN);
    tally->possible += metrics_share(possible, UNSEEN);
}

static struct tally simulate(struct world w, enum side side)
{
    static struct drawn unseen[UNSEEN], sample[MOST_ROWS];
    static struct observation rows[MOST_ROWS];
    struct question question = {.type = w.type,
                                .options = OPTION_NAMES,
                                .option_count = w.type == QUESTION_NOUL ? 2 : OPTIONS};
    struct tally tally = {0};
    uint64_t seed = 1;

    w.options.targets.confidence = 0.95;
    w.options.models =
        &(struct identity){.name = "simulated", .feature_count = OPTIONS + w.idle_features};
    w.options.model_count = w.options.threads = 1;
    w.options.answerer.answer = plain_answer;
    for (size_t i = 0; i < UNSEEN; i++)
        draw(&unseen[i], &w, &question, &seed);
    for (size_t trial = 0; trial < trials; trial++) {
        CLEANUP(arena) struct arena arena = {0};
        struct question_fit result;
        size_t count = 0;

        for (size_t i = 0; i < w.rows; i++) {
            uint64_t mark = random_next(&seed);

            draw(&sample[i], &w, &question, &seed);
            for (size_t copy = 0; copy <= w.copies; copy++)
                rows[count++] = (struct observation){i, sample[i].label, mark, &sample[i].evidence};
        }
        assert_true(question_fit_learn(&result, &question, rows, count, &w.options, &arena,
                                       &(struct error){0}));
        assert_true(result.after.log_loss <= result.before.log_loss || w.options.holdout > 0);
        audit(&tally, &w, &result.trained.fit, side, unseen);
    }
    print_message("a threshold in %zu of %zu trials, breached in %zu, passing %.0f%% of what the "
                  "best would\n",
                  tally.found, trials, tally.breaches, 100 * tally.passed / tally.possible);
    assert_in_range(tally.breaches, 0, breaches_allowed());
    return tally;
}

static void test_a_choice_keeps_its_error_rate(void **state)
{
    struct tally tally =
        simulate((struct world){QUESTION_CHOICE, .gap = 2, .label_noise = 0.01, .rows = 600,
                                .idle_features = 5, .options.targets.max_error = 0.05},
                 SIDE_ALL);

    (void)state;
    assert_true(tally.passed > 0.7 * tally.possible);
}

static void test_so_it_does_with_few_rows_and_many_features(void **state)
{
    struct tally tally =
        simulate((struct world){QUESTION_CHOICE, .gap = 2, .rows = 200, .idle_features = 61,
                                .options.targets.max_error = 0.1},
                 SIDE_ALL);

    (void)state;
    assert_true(tally.found > trials / 2);
}

static void test_so_it_does_where_few_answers_are_sure(void **state)
{
    struct tally tally =
        simulate((struct world){QUESTION_CHOICE, .gap = 1, .rows = 1000, .idle_features = 5,
                                .options.targets.max_error = 0.1},
                 SIDE_ALL);

    (void)state;
    assert_true(tally.found > trials / 2);
}

static void test_so_it_does_on_rows_held_out(void **state)
{
    struct tally tally = simulate(
        (struct world){QUESTION_CHOICE, .gap = 2, .label_noise = 0.01, .rows = 600,
                       .idle_features = 5, .options = {.targets.max_error = 0.05, .holdout = 0.5}},
        SIDE_ALL);

    (void)state;
    assert_true(tally.passed > 0.5 * tally.possible);
}

static void test_a_noul_keeps_its_miss_rate(void **state)
{
    struct tally tally =
        simulate((struct world){QUESTION_NOUL, .prevalence = 0.25, .gap = 1.5, .rows = 600,
                                .idle_features = 5, .options.targets.max_miss = 0.05},
                 SIDE_NO);

    (void)state;
    assert_true(tally.passed > 0.7 * tally.possible);
}

/* One label in 17 is wrong whatever the row, so no threshold can give 5%. */
static void test_repeated_rows_do_not_prove_what_is_false(void **state)
{
    struct tally tally =
        simulate((struct world){QUESTION_CHOICE, .gap = 4, .label_noise = 0.09, .rows = 150,
                                .copies = 5, .options.targets.max_error = 0.05},
                 SIDE_ALL);

    (void)state;
    assert_in_range(tally.found, 0, breaches_allowed());
}

static void test_thirty_rows_promise_nothing(void **state)
{
    struct tally tally = simulate(
        (struct world){QUESTION_CHOICE, .gap = 6, .rows = 30, .options.targets.max_error = 0.05},
        SIDE_ALL);

    (void)state;
    assert_int_equal(tally.found, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_choice_keeps_its_error_rate),
        cmocka_unit_test(test_so_it_does_on_rows_held_out),
        cmocka_unit_test(test_a_noul_keeps_its_miss_rate),
        cmocka_unit_test(test_repeated_rows_do_not_prove_what_is_false),
        cmocka_unit_test(test_thirty_rows_promise_nothing),
    };
    const struct CMUnitTest slow[] = {
        cmocka_unit_test(test_so_it_does_with_few_rows_and_many_features),
        cmocka_unit_test(test_so_it_does_where_few_answers_are_sure),
    };

    if (argc > 1)
        trials = strtoul(argv[1], NULL, 10);
    return cmocka_run_group_tests(tests, NULL, NULL) ||
           (argc > 1 && cmocka_run_group_tests(slow, NULL, NULL));
}
