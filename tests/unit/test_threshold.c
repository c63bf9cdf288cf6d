#include "unit.h"

#include "learn/binomial.h"
#include "learn/threshold.h"

#include <math.h>

static const struct targets ERROR = {.max_error = 0.05, .confidence = 0.95};
static const struct targets MISS = {.max_miss = 0.05, .confidence = 0.95};

/* Their strength falls by 0.001 from one to the next, and all from `first_wrong` on are wrong. */
static struct threshold_search search(size_t count, size_t first_wrong, size_t true_cases,
                                      struct targets targets)
{
    struct threshold_answer answers[400];
    struct threshold_search found;

    for (size_t i = 0; i < count; i++)
        answers[i] = (struct threshold_answer){0.99905 - 0.001 * (double)i,
                                               i < first_wrong ? 0.001 : 0.9, i >= first_wrong};
    assert_true(threshold_find(&found, answers, count, true_cases, &targets, &(struct error){0}));
    return found;
}

static void test_the_tail_is_the_sum_of_its_terms(void **state)
{
    (void)state;
    for (size_t trials = 1; trials < 300; trials += 37) {
        double term = pow(0.93, (double)trials), sum = 0;

        for (size_t k = 0; k <= trials; k++) {
            sum += term;
            assert_true(fabs(binomial_at_most(k, trials, 0.07) / sum - 1) < 1e-10);
            term *= (double)(trials - k) / (double)(k + 1) * 0.07 / 0.93;
        }
    }
    assert_true(fabs(binomial_at_most(500000, 1000001, 0.5) - 0.5) < 1e-6);
}

static void test_five_percent_takes_59_cases(void **state)
{
    (void)state;
    assert_true(search(59, 59, 0, ERROR).found);
    assert_false(search(58, 58, 0, ERROR).found);
    assert_int_equal(search(58, 58, 0, ERROR).answers_needed, 59);
    assert_true(search(100, 100, 59, MISS).found);
    assert_false(search(100, 100, 58, MISS).found);
    assert_int_equal(search(100, 100, 58, MISS).true_cases_needed, 59);
}

static void test_it_stops_before_the_errors_are_too_many(void **state)
{
    struct threshold_search found = search(400, 300, 0, ERROR);

    (void)state;
    assert_in_range(found.passed, 280, 310);
    assert_true(binomial_is_below(found.wrong, found.passed, 0.05, 0.95));
    assert_float_equal(found.strength, 1 - 0.001 * (double)found.passed, 1e-6);

    /* 93 true cases allow one miss, and 124 two. */
    assert_int_equal(search(400, 300, 123, MISS).passed, 301);
    assert_int_equal(search(400, 300, 124, MISS).passed, 302);
    assert_int_equal(search(400, 300, 93, (struct targets){0.05, 0.05, 0.95}).passed, 301);
}

static void test_more_labels_are_no_cure_for_wrong_answers(void **state)
{
    (void)state;
    assert_false(search(400, 0, 0, ERROR).found);
    assert_int_equal(search(400, 0, 0, ERROR).answers_needed, 0);
    assert_false(search(0, 0, 0, ERROR).found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tail_is_the_sum_of_its_terms),
        cmocka_unit_test(test_five_percent_takes_59_cases),
        cmocka_unit_test(test_it_stops_before_the_errors_are_too_many),
        cmocka_unit_test(test_more_labels_are_no_cure_for_wrong_answers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
