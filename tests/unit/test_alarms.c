#include "unit.h"

#include "base/random.h"
#include "review/audits.h"
#include "review/drift.h"
#include "review/due.h"

/* In how many of 100 runs the audits show a miss of 5%, with a look after every ten. They are wrong
 * at `before`, and the last `changed` of them at `after`. */
static size_t runs_that_miss(size_t count, double before, size_t changed, double after)
{
    uint64_t seed = 1;
    size_t missed = 0;

    for (size_t run = 0; run < 100; run++) {
        bool wrong[1000], has_missed = false;

        for (size_t i = 0; i < count && !has_missed; i++) {
            wrong[i] = random_unit(&seed) < (i + changed < count ? before : after);
            has_missed = i % 10 == 9 && audits_test(wrong, i + 1, 0.05) == AUDITS_MISSED;
        }
        missed += has_missed;
    }
    return missed;
}

static void test_audits_show_a_miss_however_good_the_past_was(void **state)
{
    (void)state;
    assert_in_range(runs_that_miss(500, 0.035, 0, 0), 0, 5);
    assert_in_range(runs_that_miss(500, 0, 30, 0.5), 95, 100);
    assert_in_range(runs_that_miss(1000, 0, 800, 0.1), 90, 100);
}

/* How many answers came before the alarm was as `until` says. */
static size_t answers_until(struct drift *drift, bool until, size_t most, double unsure,
                            double unfamiliar)
{
    static const struct drift_reference reference = {0.8, 0.22, 0.03};
    static uint64_t seed = 1;
    size_t count = 0;

    for (; count < most && drift->alarm != until; count++) {
        double top = random_unit(&seed) < unsure ? 0.6 : 0.9;
        struct answer answer = {&(struct question){.option_count = 2}, (double[]){top, 1 - top},
                                random_unit(&seed) < unfamiliar ? REASON_BIT(REASON_UNFAMILIAR)
                                                                : 0};

        drift_observe(drift, &reference, random_next(&seed), &answer);
    }
    return count;
}

static void test_either_sign_raises_an_alarm_that_ends_with_it(void **state)
{
    (void)state;
    struct drift drift = {0};

    assert_int_equal(answers_until(&drift, true, 200000, 0.2, 0.02), 200000);
    assert_in_range(answers_until(&drift, true, 1000, 0.6, 0.02), 1, 200);
    assert_int_equal(answers_until(&drift, false, 1000, 0.6, 0.02), 1000);
    assert_in_range(answers_until(&drift, false, 1000, 0.2, 0.02), 1, 200);
    assert_in_range(answers_until(&drift, true, 1000, 0.2, 0.25), 1, 200);
}

static void test_refits_come_at_steps_of_growth(void **state)
{
    (void)state;
    struct question_state q = {
        .version = 1, .tried_labels = 1000, .labels = 1199, .new_labels = 199};

    assert_false(due_for_refit(&q, 60));
    assert_true(due_for_refit(&q, 2 * 24 * 3600));
    q.labels++, q.new_labels++;
    assert_true(due_for_refit(&q, 60));
    q.held_labels = due_after_rollback(q.labels);
    assert_false(due_for_refit(&q, 2 * 24 * 3600));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_audits_show_a_miss_however_good_the_past_was),
        cmocka_unit_test(test_either_sign_raises_an_alarm_that_ends_with_it),
        cmocka_unit_test(test_refits_come_at_steps_of_growth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
