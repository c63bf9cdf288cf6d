#include "unit.h"

#include "base/random.h"
#include "calibration/distribution.h"
#include "learn/folds.h"
#include "learn/lanes.h"

#include <math.h>

enum { ROWS = 4001, OPTIONS = 3, WIDTH = 4 };

static const float TRUE_WEIGHTS[OPTIONS][WIDTH] = {
    {1, -2, 0, 0.5f}, {-1, 0, 0, 1}, {0, 2, 0, -1.5f}};

static size_t pick(const float *logits, uint64_t *seed)
{
    double p[OPTIONS], left = random_unit(seed);
    size_t k = 0;

    distribution_softmax(p, logits, OPTIONS);
    while (k + 1 < OPTIONS && (left -= p[k]) > 0)
        k++;
    return k;
}

static void test_it_recovers_the_scales_and_weights_that_made_the_labels(void **state)
{
    static float a[ROWS][OPTIONS], b[ROWS][OPTIONS], inputs[ROWS][WIDTH];
    static float weights[ROWS];
    static size_t labels[ROWS];
    static const uint8_t folds[ROWS];
    const float penalties[WIDTH] = {0.1f, 0.1f, 0.1f, 0.1f};
    float parameters[OPTIONS * WIDTH + LANES] = {0};
    uint64_t seed = 7;

    (void)state;
    for (size_t i = 0; i < ROWS; i++) {
        float z[OPTIONS];

        for (size_t j = 0; j < WIDTH; j++)
            inputs[i][j] = (float)(2 * random_unit(&seed) - 1);
        for (size_t k = 0; k < OPTIONS; k++) {
            a[i][k] = (float)(10 * random_unit(&seed));
            b[i][k] = (float)(2 * random_unit(&seed));
            z[k] = 0.2f * a[i][k] + 1.5f * b[i][k];
            for (size_t j = 0; j < WIDTH; j++)
                z[k] += TRUE_WEIGHTS[k][j] * inputs[i][j];
        }
        labels[i] = pick(z, &seed);
        weights[i] = 1;
    }

    struct regression r = {ROWS,
                           OPTIONS,
                           labels,
                           {a[0], b[0]},
                           2,
                           inputs[0],
                           penalties,
                           WIDTH,
                           WIDTH,
                           folds,
                           .tuned_from = WIDTH,
                           .row_weights = weights};
    assert_true(regression_fit(&r, NO_FOLD, parameters, &(struct error){0}));
    assert_float_equal(regression_scale(&r, parameters, 0), 0.2, 0.03);
    assert_float_equal(regression_scale(&r, parameters, 1), 1.5, 0.15);
    for (size_t k = 0; k < OPTIONS; k++)
        for (size_t j = 0; j < WIDTH; j++)
            assert_float_equal(parameters[k * WIDTH + j], TRUE_WEIGHTS[k][j], 0.2);
}

/* Only the lowest and the highest of five levels have rows. */
static void test_an_ordered_penalty_puts_a_weight_between_its_neighbours(void **state)
{
    enum { LEVELS = 5, COUNT = 20 };
    static const uint8_t folds[COUNT];
    float inputs[COUNT][LANES] = {0}, weights[COUNT];
    struct sparse_input each[COUNT];
    size_t labels[COUNT], starts[COUNT + 1] = {0};

    (void)state;
    for (size_t i = 0; i < COUNT; i++) {
        labels[i] = i % 2 ? LEVELS - 1 : 0;
        inputs[i][0] = i % 2 ? 1 : -1;
        each[i] = (struct sparse_input){0, inputs[i][0]};
        starts[i + 1] = i + 1;
        weights[i] = 1;
    }

    struct regression r = {COUNT,          LEVELS,       labels,
                           .folds = folds, .penalty = 1, .row_weights = weights};
    struct regression dense = r, sparse = r;
    float plain[(LEVELS + 1) * LANES] = {0}, ordered[(LEVELS + 1) * LANES] = {0};
    float of_sparse[3 * LANES] = {0};

    dense.inputs = inputs[0];
    dense.width = dense.stride = LANES;
    assert_true(regression_fit(&dense, NO_FOLD, plain, &(struct error){0}));
    assert_float_equal(plain[(size_t)3 * LANES], plain[LANES], 0.01);

    sparse.sparse = (struct sparse_inputs){each, starts, 1};
    dense.is_ordered = sparse.is_ordered = true;
    assert_true(regression_fit(&dense, NO_FOLD, ordered, &(struct error){0}));
    assert_true(regression_fit(&sparse, NO_FOLD, of_sparse, &(struct error){0}));
    for (size_t k = 1; k < LEVELS; k++) {
        assert_true(ordered[k * LANES] > ordered[(k - 1) * LANES] + 0.2);
        assert_float_equal(regression_sparse_weight(&sparse, of_sparse, 0, k), ordered[k * LANES],
                           0.02);
    }
}

static void test_folds_are_even_by_label_and_keep_like_states_together(void **state)
{
    enum { COUNT = 500 };
    struct observation rows[COUNT];
    uint8_t folds[COUNT];
    size_t rare[MOST_FOLDS] = {0};
    uint64_t seed = 3;

    (void)state;
    for (size_t i = 0; i < COUNT; i++)
        rows[i] = (struct observation){.label = i < 10, .mark = random_next(&seed)};
    for (size_t i = 400; i < COUNT; i++) /* the same state, with another label */
        rows[i] = (struct observation){.label = 2, .mark = rows[i - 100].mark};

    size_t count = folds_assign(folds, rows, COUNT, &(struct error){0});
    for (size_t i = 400; i < COUNT; i++)
        assert_int_equal(folds[i], folds[i - 100]);
    for (size_t i = 0; i < 10; i++)
        rare[folds[i]]++;
    assert_int_equal(count, 5);
    for (size_t fold = 0; fold < count; fold++)
        assert_int_equal(rare[fold], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_recovers_the_scales_and_weights_that_made_the_labels),
        cmocka_unit_test(test_an_ordered_penalty_puts_a_weight_between_its_neighbours),
        cmocka_unit_test(test_folds_are_even_by_label_and_keep_like_states_together),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
