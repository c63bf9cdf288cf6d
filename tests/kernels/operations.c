/* ops_linear() against its equation in double precision, and the promise that a
 * row's bytes do not depend on its neighbours. */
#include "harness.h"

#include "base/numbers.h"
#include "ops/balance.h"
#include "ops/panels.h"

#include <math.h>
#include <stdlib.h>

static struct pass *any_pass(struct trial *t)
{
    return pass_within(t, (struct pass_limits){.tokens = 1024, .widest_input = 1400});
}

static void decode_mat_row(const void *context, size_t row, float *out)
{
    const struct mat *m = context;

    memcpy(out, mat_row(*m, row), m->cols * sizeof *out);
}

static struct linear unprepared(const struct mat *weights, enum precision precision)
{
    return (struct linear){weights->rows, weights->cols, precision,
                           .source = {decode_mat_row, weights}};
}

static struct linear prepared(struct trial *t, struct linear w)
{
    void *bytes = room(t, linear_size(t->engine, &w), 1);
    struct error err;

    if (!linear_prepare(t->engine, &w, bytes, &err))
        abort();
    linear_attach(&w, bytes);
    return w;
}

/* What a balance divides a channel of x by, and multiplies that of w by. */
static double loudness(const struct linear *w, size_t channel)
{
    if (!w->balance)
        return 1;

    struct balance b = balance_at(w, w->balance);
    struct rotation_blocks blocks = rotation_blocks_of(w->inputs);
    size_t block = channel / blocks.length;
    size_t i = block * blocks.length + channel - rotation_block_start(blocks, block);

    return sqrtf(b.weight_scales[i] / b.scales[i]);
}

/* Rounding to a step errs by at most half of it, and independently for each value. So a product is
 * within a few times |x| |w| / levels, where `levels` is a row's length in steps. Only an outlier,
 * which rotates to equal values, errs in all of them alike. */
static double tolerance(const struct kernels *k, const struct linear *linear, const float *x,
                        const float *w)
{
    size_t n = linear->inputs;
    double levels[] = {2e6, k->cross_sum && !linear->balance ? 10922 : 32767, 25 * sqrt((double)n)};
    double x_squares = 0, w_squares = 0, largest = 0, alike = 0;

    for (size_t c = 0; c < n; c++) {
        x_squares += pow(x[c] / loudness(linear, c), 2);
        w_squares += pow(w[c] * loudness(linear, c), 2);
        largest = fmax(largest, fabsf(x[c] * w[c]));
    }
    if (linear->precision == PRECISION_INT16 && linear->balance)
        alike = largest * sqrt((double)rotation_blocks_of(n).length) / 2;
    return (2.5 * sqrt(x_squares * w_squares) + alike) / levels[linear->precision] + 1e-6;
}

static void check_linear(struct trial *t, enum precision precision)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    bool tall = any_size(t, 0, 19) == 0; /* more rows than a linear takes at once */
    size_t inputs = tall ? 9 : any_size(t, 1, any_size(t, 0, 7) ? 140 : 1400);
    struct mat x = any_mat(t, tall ? LINEAR_ROWS + 9 : any_size(t, 1, 14), inputs, 2);
    struct mat weights = any_mat(t, any_size(t, 1, 80), inputs, 1);
    struct mat y = any_mat(t, x.rows, weights.rows, 1), sums = copy_mat(t, y), old = copy_mat(t, y);
    struct linear w = unprepared(&weights, precision);

    w.bias = any_size(t, 0, 1) ? any_floats(t, w.outputs, 1) : NULL;
    w.streamed = any_size(t, 0, 3) == 0;
    w.in_runs = precision == PRECISION_INT16 && any_size(t, 0, 1);
    w = prepared(t, w);
    mat_row(x, 0)[any_size(t, 0, inputs - 1)] = 300;
    ops_linear_act(p, y, x, &w, ACT_RELU);
    ops_linear_add(p, sums, x, &w);
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < w.outputs; c++) {
            const float *a = mat_row(x, r), *b = mat_row(weights, c);
            double want = dot(a, b, inputs) + (w.bias ? w.bias[c] : 0);
            double within = tolerance(t->k, &w, a, b);

            expect_near(t, "an output", mat_row(y, r)[c], fmax(want, 0), within);
            expect_near(t, "a sum", mat_row(sums, r)[c], mat_row(old, r)[c] + want, within);
        }

    size_t row = any_size(t, 0, x.rows - 1);
    w.panels = NULL;
    ops_linear_act(p, mat_rows(old, 0, 1), mat_rows(x, row, 1), &w, ACT_RELU);
    expect_mats_near(t, "a row alone, streamed", old, mat_rows(y, row, 1), 0);
}

/* The halves may meet anywhere in a panel. */
static void check_gated_linear(struct trial *t, enum precision precision)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    size_t half = any_size(t, 1, 110);
    struct mat x = any_mat(t, any_size(t, 1, 8), any_size(t, 1, 40), 2);
    struct mat weights = any_mat(t, 2 * half, x.cols, 1), both = any_mat(t, x.rows, 2 * half, 1);
    struct mat want = mat_cols(both, 0, half);
    struct linear w = unprepared(&weights, precision);
    enum activation f = (enum activation)any_size(t, ACT_NONE, ACT_SIGMOID);

    w.bias = any_floats(t, w.outputs, 1);
    w = prepared(t, w);

    struct mat got = ops_linear_gated(p, copy_mat(t, both), x, &w, f);
    ops_linear(p, both, x, &w);
    ops_gate(p, want, want, mat_cols(both, half, half), f);
    expect_mats_near(t, "a gated output", got, want, 0);
}

static void check_linears(struct trial *t)
{
    for (enum precision precision = 0; precision <= PRECISION_INT8; precision++) {
        check_linear(t, precision);
        check_gated_linear(t, precision);
    }
}

/* A row times itself is the largest sum that there can be, in 32 bits or in 16. */
static void check_no_overflow(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct mat x = any_mat(t, 3, any_size(t, 2, 1400), 1), y = any_mat(t, 3, 3, 0);

    for (size_t i = 0; i < x.cols; i++) {
        mat_row(x, 0)[i] = 3;
        mat_row(x, 1)[i] = i == 0 ? -1000 : 0; /* rotated, all its values are the largest */
    }
    for (enum precision precision = PRECISION_INT16; precision <= PRECISION_INT8; precision++) {
        struct linear w = unprepared(&x, precision);

        w.streamed = t->seed % 2; /* which leaves int16 unrotated */
        w.in_runs = precision == PRECISION_INT16 && t->seed / 2 % 2;
        w = prepared(t, w);
        ops_linear(p, y, x, &w);
        for (size_t r = 0; r < x.rows; r++) {
            double want = dot(mat_row(x, r), mat_row(x, r), x.cols);

            expect_near(t, "a square", mat_row(y, r)[r], want, want * 0.02);
        }
    }
}

/* Winograd's identity adds x[0] to w[2] in 16 bits, so both are made as large as they can be. An
 * unprepared linear is not rotated. */
static void check_crossed_peaks(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct mat x = any_mat(t, 1, any_size(t, 3, 99), 0), y = any_mat(t, 1, 1, 0);

    x.data[0] = x.data[2] = any_size(t, 0, 1) ? 1 : -1;

    struct linear w = unprepared(&x, PRECISION_INT16);
    ops_linear(p, y, x, &w);
    expect_near(t, "a square", y.data[0], 2, 1e-4);
}

static double squared_error(struct pass *p, struct mat y, struct mat x, const struct linear *w)
{
    const struct mat *weights = w->source.context;
    double sum = 0;

    ops_linear(p, y, x, w);
    for (size_t r = 0; r < y.rows; r++)
        for (size_t c = 0; c < y.cols; c++)
            sum += pow(mat_row(y, r)[c] - dot(mat_row(x, r), mat_row(*weights, c), x.cols), 2);
    return sum;
}

/* A channel with a large mean and one that is loud, as trained nets have. The input_stats sees half
 * of the rows and is judged on the others. */
static void check_balance(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct mat x = any_mat(t, 200, any_size(t, 64, 100), 1), weights = any_mat(t, 9, x.cols, 1);
    struct mat y = any_mat(t, 100, weights.rows, 0), unseen = mat_rows(x, 100, 100);
    struct linear w = unprepared(&weights, PRECISION_INT8), blind = prepared(t, w);

    for (size_t r = 0; r < x.rows; r++) {
        mat_row(x, r)[3] += 100;
        mat_row(x, r)[7] *= 100;
    }
    w.input_stats = room(t, 1, sizeof *w.input_stats + x.cols * sizeof(struct moments));
    pass_rehearse(p, true);
    ops_linear(p, y, mat_rows(x, 0, 100), &w);
    pass_rehearse(p, false);
    w = prepared(t, w);
    expect_near(t, "the share of the error that is left",
                squared_error(p, y, unseen, &w) / squared_error(p, y, unseen, &blind), 0, 0.25);
}

/* Eight runs leave an eighth of the squared error, or a little more where peaks limit the scale. */
static void check_runs(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct mat x = any_mat(t, 12, 1024, 1), weights = any_mat(t, 16, x.cols, 1);
    struct mat y = any_mat(t, x.rows, weights.rows, 0);
    struct linear w = unprepared(&weights, PRECISION_INT16), whole = prepared(t, w);

    w.in_runs = true;
    w = prepared(t, w);
    expect_near(t, "the share of the error that is left",
                squared_error(p, y, x, &w) / squared_error(p, y, x, &whole), 0, 0.4);
}

static void check_zero_and_nan(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct mat weights = any_mat(t, 1, any_size(t, 1, 299), 1), x = any_mat(t, 2, weights.cols, 0);
    struct mat y = any_mat(t, 2, 1, 1);

    mat_row(x, 1)[any_size(t, 0, x.cols - 1)] = NAN;
    for (enum precision precision = 0; precision <= PRECISION_INT8; precision++) {
        struct linear w = unprepared(&weights, precision);

        w.in_runs = precision == PRECISION_INT16 && t->seed % 2;
        w = prepared(t, w);
        ops_linear(p, y, x, &w);
        expect_near(t, "the product of zeros", y.data[0], 0, 0);
        expect_near(t, "whether NaN shows", isnan(mat_row(y, 1)[0]) != 0, 1, 0);
    }
}

static void count_item(void *context, size_t item, size_t thread)
{
    ((int *)context)[item] += thread < 3 ? 1 : 100;
}

static void check_pool(struct trial *t)
{
    size_t count = any_size(t, 0, 500);
    int *calls = room(t, count, sizeof *calls);

    for (int job = 0; job < 20; job++)
        pool_run(t->engine->pool, count, count_item, calls);
    for (size_t i = 0; i < count; i++)
        expect_near(t, "the calls for an item", calls[i], 20, 0);
}

const struct check operation_checks[] = {
    {"linear", check_linears},
    {"no overflow", check_no_overflow},
    {"crossed peaks", check_crossed_peaks},
    {"balance", check_balance},
    {"int16 in runs", check_runs},
    {"zero and NaN", check_zero_and_nan},
    {"pool", check_pool},
    {0},
};
