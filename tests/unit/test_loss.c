#include "unit.h"

#include "base/random.h"
#include "calibration/distribution.h"
#include "decide/windows.h"
#include "train/loss.h"
#include "train/schedule.h"

#include <math.h>

enum { WINDOWS = 3, OPTIONS = 4, ROUNDS = 300 };

struct loss_case {
    struct question question;
    struct target target;
    float values[WINDOWS * OPTIONS], soft[OPTIONS];
    struct mat logits;
};

static void draw_case(struct loss_case *c, uint64_t *seed)
{
    enum question_type type = (enum question_type)random_below(seed, QUESTION_TYPES);
    size_t options = type == QUESTION_NOUL ? 2 : OPTIONS;
    float sum = 0;

    c->question = (struct question){
        .type = type, .option_count = options, .combine = (enum combine)random_below(seed, 4)};
    c->logits = mat_of(c->values, 1 + random_below(seed, WINDOWS), options);
    for (size_t i = 0; i < COUNT_OF(c->values); i++)
        c->values[i] = (float)(6 * random_unit(seed));
    for (size_t k = 0; k < options; k++)
        sum += c->soft[k] = (float)random_unit(seed);
    for (size_t k = 0; k < options; k++)
        c->soft[k] /= sum;
    c->target =
        (struct target){random_below(seed, options), random_below(seed, 2) ? c->soft : NULL};
}

static void the_loss_is_that_of_the_served_answer(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        CLEANUP(arena) struct arena arena = {0};
        struct loss_case c;
        struct combiner combiner;
        float served[OPTIONS];
        double p[OPTIONS];

        draw_case(&c, &seed);
        c.target.probabilities = NULL;
        assert_true(combiner_begin(&combiner, &c.question, c.logits.rows, 0, served, &arena,
                                   &(struct error){0}));
        for (size_t w = 0; w < c.logits.rows; w++)
            combiner_add(&combiner, mat_row(c.logits, w), NULL);
        distribution_softmax(p, served, c.logits.cols);
        assert_true(fabs(loss_of(&c.question, c.target, c.logits, 1) + log(p[c.target.label])) <
                    1e-4);
    }
}

static void the_gradient_is_the_loss_s_slope(void **state)
{
    const float step = 0x1p-14f;
    uint64_t seed = 2;

    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct loss_case c;
        float gradient[WINDOWS * OPTIONS];

        draw_case(&c, &seed);

        double loss = loss_gradient(mat_of(gradient, c.logits.rows, c.logits.cols), &c.question,
                                    c.target, c.logits, 0.5);

        for (size_t i = 0; i < c.logits.rows * c.logits.cols; i++) {
            float kept = c.values[i];

            c.values[i] += step;

            double slope =
                (loss_of(&c.question, c.target, c.logits, 1) - loss) / (c.values[i] - kept);

            c.values[i] = kept;
            assert_true(fabs(gradient[i] - 0.5 * slope) < 1e-4);
        }
    }
}

static void a_run_that_is_cut_short_still_ends_at_a_low_rate(void **state)
{
    struct schedule s = schedule_choose(1600, 384, 0, 0);
    double position = 0, rate = 0;
    size_t steps = 0;

    (void)state;
    assert_true(schedule_advance(&s, 7, 1, INFINITY) == 8);
    assert_true(schedule_advance(&s, 7, 1, 400) == 8);
    while (schedule_checks_due(&s, position) < CHECKS_IN_A_RUN) {
        rate = schedule_rate(&s, position);
        assert_true(rate > 0 && rate <= s.peak_rate);
        position = schedule_advance(&s, position, 1, 50 - (double)++steps);
    }
    assert_int_equal(steps, 50);
    assert_true(rate < s.peak_rate / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_loss_is_that_of_the_served_answer),
        cmocka_unit_test(the_gradient_is_the_loss_s_slope),
        cmocka_unit_test(a_run_that_is_cut_short_still_ends_at_a_low_rate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
