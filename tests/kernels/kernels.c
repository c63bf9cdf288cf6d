/* Each kernel against plain C. Products, whose layouts differ, are checked in operations.c. */
#include "harness.h"

#include <math.h>

static const struct kernels *const plain = &kernels_plain;

static void check_weighted_sum(struct trial *t)
{
    size_t rows = any_size(t, 1, 20), depth = any_size(t, 1, 70);
    size_t cols = t->k->lanes * any_size(t, 1, t->k->panel_width / t->k->lanes);
    bool by_rows = any_size(t, 0, 1);
    struct weighted_sum got = {
        any_mat(t, rows, cols, 1), any_mat(t, depth, cols, 1), any_floats(t, rows * depth, 1),
        by_rows ? depth : 1,       by_rows ? 1 : rows,         any_size(t, 0, 1)};
    struct weighted_sum want = got;

    want.y = copy_mat(t, got.y);
    t->k->weighted_sum(&got);
    plain->weighted_sum(&want);
    expect_mats_near(t, "a sum", got.y, want.y, 1e-5);
}

static void check_transpose(struct trial *t)
{
    struct mat x = any_mat(t, any_size(t, 1, 70), any_size(t, 1, 70), 1);
    struct mat got = any_mat(t, x.cols, x.rows, 1), want = copy_mat(t, got);

    t->k->transpose(got.data, got.stride, x.data, x.stride, x.rows, x.cols);
    plain->transpose(want.data, want.stride, x.data, x.stride, x.rows, x.cols);
    expect_mats_near(t, "a word", got, want, 0);
}

static void check_measures(struct trial *t)
{
    size_t n = 2 * any_size(t, 1, 200);
    float *x = any_floats(t, n, 3);
    struct extent got = t->k->measure(x + 1, n - 1), want = plain->measure(x + 1, n - 1);

    expect_near(t, "the peak", got.peak, want.peak, 0);
    expect_near(t, "the squares", got.squares, want.squares, want.squares * 1e-6);

    n = RUN_WORDS * 4 * any_size(t, 1, 9);
    x = any_floats(t, n, 3);
    got = t->k->measure_runs(x, n), want = plain->measure_runs(x, n);
    expect_near(t, "the largest pair", got.peak, want.peak, 0);
    expect_near(t, "a run's squares", got.squares, want.squares, want.squares * 1e-6);
}

static void check_narrowing(struct trial *t)
{
    size_t n = any_size(t, 1, 300);
    float *x = any_floats(t, n, 1);
    int offset = any_size(t, 0, 1) ? 128 : 0;
    int16_t *wide = room(t, n, 2), *want_wide = room(t, n, 2);
    int8_t *small = room(t, n, 1), *want_small = room(t, n, 1);

    x[any_size(t, 0, n - 1)] = any_size(t, 0, 1) ? 1 : -1;
    t->k->to_int16(wide, x, n, 32767);
    plain->to_int16(want_wide, x, n, 32767);
    expect_near(t, "the sum", t->k->to_int8(small, x, n, 127, offset),
                plain->to_int8(want_small, x, n, 127, offset), 0);
    for (size_t i = 0; i < n; i++) {
        expect_near(t, "an int16", wide[i], want_wide[i], 0);
        expect_near(t, "an int8", small[i], want_small[i], 0);
    }
}

static void check_hadamard(struct trial *t)
{
    size_t n = (size_t)32 << any_size(t, 0, 5);
    struct mat got = any_mat(t, 1, n, 1), want = copy_mat(t, got);
    float *scales = any_floats(t, n, 2), *shifts = any_size(t, 0, 1) ? any_floats(t, n, 1) : NULL;

    t->k->hadamard(got.data, got.data, scales, shifts, n);
    plain->hadamard(want.data, want.data, scales, shifts, n);
    expect_mats_near(t, "a value", got, want, 0);
}

static void check_normalize(struct trial *t)
{
    size_t n = any_size(t, 2, 300);
    struct mat got = any_mat(t, 1, n, 2);
    struct norm w = {any_floats(t, n, 1), any_size(t, 0, 1) ? any_floats(t, n, 1) : NULL, 1e-2f,
                     any_size(t, 0, 1)};

    got.data[0] = any_size(t, 0, 1) ? 28000 : 5;

    struct mat want = copy_mat(t, got);
    t->k->normalize(got.data, got.data, n, &w);
    plain->normalize(want.data, want.data, n, &w);
    expect_mats_near(t, "a value", got, want, 5e-6);
}

static void check_activations(struct trial *t)
{
    size_t n = any_size(t, 1, 300);
    float *a = any_floats(t, n, any_size(t, 0, 3) ? 6 : 1000), *b = any_floats(t, n, 1);
    float *got = room(t, n, sizeof *got), *want = room(t, n, sizeof *want);

    for (enum activation f = ACT_NONE; f <= ACT_SIGMOID; f++) {
        t->k->gate(got, a, b, n, f);
        plain->gate(want, a, b, n, f);
        for (size_t i = 0; i < n; i++)
            expect_near(t, "a value", got[i], want[i], 5e-7 * fmax(1, fabsf(a[i])));
    }
}

static void check_add_and_rotate(struct trial *t)
{
    size_t pairs = any_size(t, 1, 70);
    struct mat got = any_mat(t, 1, 2 * pairs, 1), want = copy_mat(t, got);
    float *other = any_floats(t, 2 * pairs, 1);

    t->k->add(got.data, other, 2 * pairs);
    plain->add(want.data, other, 2 * pairs);
    expect_mats_near(t, "a sum", got, want, 0);
    t->k->rotate(got.data, other, pairs);
    plain->rotate(want.data, other, pairs);
    expect_mats_near(t, "a turned value", got, want, 0);
}

static void check_softmax(struct trial *t)
{
    size_t cols = t->k->lanes * any_size(t, 1, t->k->panel_width / t->k->lanes);
    struct mat got = any_mat(t, any_size(t, 2, 90), cols, 200);
    float got_totals[MAX_PANEL_WIDTH], want_totals[MAX_PANEL_WIDTH];
    size_t n = any_size(t, 1, 500);
    float *logits = any_floats(t, n, 40);

    got.data[0] = -INFINITY;

    struct mat want = copy_mat(t, got);
    t->k->exp_columns(got, 0.125f, got_totals);
    t->k->divide_columns(got, got_totals);
    plain->exp_columns(want, 0.125f, want_totals);
    plain->divide_columns(want, want_totals);
    expect_mats_near(t, "a weight", got, want, 5e-7);
    expect_near(t, "a hidden key's weight", got.data[0], 0, 0);
    expect_near(t, "log_sum_exp", t->k->log_sum_exp(logits, n), plain->log_sum_exp(logits, n),
                1e-5);
}

const struct check kernel_checks[] = {
    {"weighted_sum", check_weighted_sum}, {"transpose", check_transpose},
    {"measures", check_measures},         {"narrowing", check_narrowing},
    {"hadamard", check_hadamard},         {"normalize", check_normalize},
    {"activations", check_activations},   {"add and rotate", check_add_and_rotate},
    {"softmax", check_softmax},           {0},
};
