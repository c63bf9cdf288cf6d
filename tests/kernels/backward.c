/* Training's kernels against plain C, and its products and attention against their equations. */
#include "harness.h"

#include "base/numbers.h"
#include "ops/adamw.h"
#include "ops/backward.h"

#include <math.h>
#include <stdlib.h>

enum { BUCKETS = 12, REACH = 20 };

static const struct kernels *const plain = &kernels_plain;

static struct pass *training_pass(struct trial *t)
{
    struct pass_limits limits = {.tokens = 128,
                                 .widest_input = 300,
                                 .head_size = 80,
                                 .position_buckets = BUCKETS,
                                 .training = true};

    return pass_within(t, limits);
}

static void check_activations_backward(struct trial *t)
{
    struct mat x = any_mat(t, 1, any_size(t, 1, 300), any_size(t, 0, 3) ? 6 : 1000);

    for (enum activation f = ACT_NONE; f <= ACT_SIGMOID; f++) {
        struct mat got = any_mat(t, 1, x.cols, 1), want = copy_mat(t, got), y = copy_mat(t, got);
        struct mat got_x = copy_mat(t, x), want_x = copy_mat(t, x);

        t->k->activate(y.data, x.data, x.cols, f);
        t->k->activate_backward(got.data, got_x.data, x.cols, f);
        plain->activate_backward(want.data, want_x.data, x.cols, f);
        expect_mats_near(t, "a gradient", got, want, 3e-6);
        expect_mats_near(t, "a value made again", got_x, y, 0);
        for (size_t i = 0; i < x.cols; i++)
            expect_near(t, "a value", y.data[i], want_x.data[i], 5e-7 * fmax(1, fabsf(x.data[i])));
    }
}

static void check_normalize_backward(struct trial *t)
{
    size_t n = any_size(t, 2, 300);
    struct mat got = any_mat(t, 2, n, 2); /* d, then x */
    struct norm w = {any_floats(t, n, 1), NULL, 1e-2f};

    mat_row(got, 1)[0] = any_size(t, 0, 1) ? 28000 : 5;

    struct mat want = copy_mat(t, got);
    t->k->normalize_backward(mat_row(got, 0), mat_row(got, 1), n, &w);
    plain->normalize_backward(mat_row(want, 0), mat_row(want, 1), n, &w);
    expect_mats_near(t, "a gradient", got, want, 1e-5);
}

static void check_softmax_backward(struct trial *t)
{
    size_t cols = t->k->lanes * any_size(t, 1, t->k->panel_width / t->k->lanes);
    struct mat got = any_mat(t, any_size(t, 1, 90), cols, 1), want = copy_mat(t, got);
    struct mat weights = any_mat(t, got.rows, cols, 0.2f);

    t->k->softmax_backward(got, weights, 0.25f);
    plain->softmax_backward(want, weights, 0.25f);
    expect_mats_near(t, "a gradient", got, want, 1e-7);
}

static void check_dropout(struct trial *t)
{
    CLEANUP(pass) struct pass *p = training_pass(t);
    struct mat x = any_mat(t, 40, any_size(t, 100, 300), 1);
    struct mat got = copy_mat(t, x), want = copy_mat(t, x);
    float rate = (float)any_size(t, 1, 5) / 10;
    double count = (double)(x.rows * x.cols), dropped = 0, twice = 0, below = 0;

    t->k->dropout(got.data, x.data, x.cols, rate, (uint32_t)t->seed);
    plain->dropout(want.data, x.data, x.cols, rate, (uint32_t)t->seed);
    expect_mats_near(t, "a value", got, want, 0);

    ops_dropout(p, got, x, rate, t->seed);
    ops_dropout(p, want, x, rate, t->seed + 1);
    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < x.cols; c++)
            if (mat_row(got, r)[c] == 0) {
                dropped++;
                twice += mat_row(want, r)[c] == 0;
                below += mat_row(got, (r + 1) % x.rows)[c] == 0;
            } else {
                expect_near(t, "a kept value", mat_row(got, r)[c], mat_row(x, r)[c] / (1 - rate),
                            1e-6);
            }
    expect_near(t, "the share dropped", dropped / count, rate, 2 / sqrt(count));
    expect_near(t, "that by two seeds", twice / count, rate * rate, 2 / sqrt(count));
    expect_near(t, "that in two rows", below / count, rate * rate, 2 / sqrt(count));
}

static struct trained_tensor tensor_in(struct mat m)
{
    return (struct trained_tensor){.count = m.cols,
                                   .values = mat_row(m, 0),
                                   .gradient = mat_row(m, 1),
                                   .mean = mat_row(m, 2),
                                   .variance = mat_row(m, 3),
                                   .rate_scale = 0.5f};
}

static void check_adamw(struct trial *t)
{
    struct mat got = any_mat(t, 4, any_size(t, 1, any_size(t, 0, 7) ? 300 : 20000), 1);
    struct adamw_factors factors = {0.5f, 0.9f, 0.999f, 1e-8f, 0.99f, 0.01f, 3};

    for (size_t i = 0; i < got.cols; i++)
        mat_row(got, 3)[i] = fabsf(mat_row(got, 3)[i]);

    struct mat want = copy_mat(t, got), stepped = copy_mat(t, got), before = copy_mat(t, got);
    struct trained_tensor tensors[] = {tensor_in(got), tensor_in(want), tensor_in(stepped)};
    t->k->adamw(&tensors[0], &factors);
    plain->adamw(&tensors[1], &factors);
    expect_mats_near(t, "a value", got, want, 0);

    struct adamw settings = {1, 0.01f, 0.9f, 0.999f, 1e-8f, .weight_decay = 1};
    struct trained_tensors group = {&tensors[2], 1};
    const float *gradient = mat_row(before, 1);
    double norm = sqrt(dot(gradient, gradient, got.cols));
    tensors[2].gradient[0] = NAN;
    expect_near(t, "a NaN's norm is NaN", isnan(adamw_step(t->engine, &settings, &group, 1)) != 0,
                1, 0);
    tensors[2].gradient[0] = gradient[0];
    expect_mats_near(t, "a value after a NaN", stepped, before, 0);

    ops_zero(mat_rows(stepped, 2, 2)); /* a first step is the rate, against the gradient's sign */
    expect_near(t, "the norm", adamw_step(t->engine, &settings, &group, 1), norm, norm * 1e-6);
    for (size_t i = 0; i < got.cols; i++)
        expect_near(t, "a first step", stepped.data[i] - before.data[i],
                    -0.005 * gradient[i] / (fabsf(gradient[i]) + 1e-8), 2e-7);
}

static void check_matmul_in(struct trial *t, enum precision precision)
{
    CLEANUP(pass) struct pass *p = training_pass(t);
    bool tall = any_size(t, 0, 19) == 0, transposed = any_size(t, 0, 1);
    size_t rows = tall ? LINEAR_ROWS + 9 : any_size(t, 1, 70),
           depth = any_size(t, 1, tall ? 9 : 150);
    struct matmul m = {transposed ? any_mat(t, depth, rows, 2) : any_mat(t, rows, depth, 2),
                       any_mat(t, depth, any_size(t, 1, 70), 1e-6f), transposed, any_size(t, 0, 1),
                       precision};
    struct mat y = any_mat(t, rows, m.b.cols, 1e-6f), old = copy_mat(t, y);
    double levels = precision == PRECISION_F32 ? 2e6 : t->k->cross_sum ? 10922 : 32767;

    m.a.data[0] = 300;
    for (size_t i = 0; i < depth; i++) /* parallel to a's last row, so the sum is at its largest */
        mat_row(m.b, i)[0] =
            1e-6f * (transposed ? mat_row(m.a, i)[rows - 1] : mat_row(m.a, rows - 1)[i]);
    ops_matmul(p, y, m);
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < y.cols; c++) {
            double want = m.accumulate ? mat_row(old, r)[c] : 0, a_squares = 0, b_squares = 0;

            for (size_t i = 0; i < depth; i++) {
                double a = transposed ? mat_row(m.a, i)[r] : mat_row(m.a, r)[i],
                       b = mat_row(m.b, i)[c];

                want += a * b;
                a_squares += a * a;
                b_squares += b * b;
            }
            expect_near(t, "a product", mat_row(y, r)[c], want,
                        2.5 * sqrt(a_squares * b_squares) / levels + 1e-12);
        }
}

static void check_matmul(struct trial *t)
{
    check_matmul_in(t, PRECISION_F32);
    check_matmul_in(t, PRECISION_INT16);
}

/* Adds one query's share to each gradient, in one head. */
static void attend_back_slowly(const struct attention_gradients *d, const struct attention *a,
                               const struct span *span, size_t query, size_t first_col)
{
    const struct relative *r = a->relative;
    size_t size = a->head_size, row = a->query_rows ? a->query_rows[query] : query;
    const float *q = mat_row(a->q, query) + first_col, *dy = mat_row(d->y, query) + first_col;
    double weights[128], total = 0, mean = 0;
    size_t buckets[128];

    for (size_t key = span->first; key < span->first + span->length; key++) {
        const float *k = mat_row(a->k, key) + first_col;
        double distance = (double)row - (double)key, score = dot(q, k, size);

        buckets[key] = r ? r->buckets[(size_t)(REACH + fmax(-REACH, fmin(REACH, distance)))] : 0;
        if (r)
            score += dot(q, mat_row(r->keys, buckets[key]) + first_col, size) +
                     dot(k, mat_row(r->queries, buckets[key]) + first_col, size);
        weights[key] = a->window && fabs(distance) >= (double)a->window ? 0 : exp(score * a->scale);
        total += weights[key];
        mean += weights[key] * dot(dy, mat_row(a->v, key) + first_col, size);
    }
    for (size_t key = span->first; key < span->first + span->length; key++) {
        float weight = (float)(weights[key] / total);
        float d_score = (float)(dot(dy, mat_row(a->v, key) + first_col, size) - mean / total) *
                        weight * a->scale;

        for (size_t c = first_col; c < first_col + size; c++) {
            float qc = mat_row(a->q, query)[c], kc = mat_row(a->k, key)[c];

            mat_row(d->v, key)[c] += weight * mat_row(d->y, query)[c];
            mat_row(d->q, query)[c] += d_score * (kc + (r ? mat_row(r->keys, buckets[key])[c] : 0));
            mat_row(d->k, key)[c] +=
                d_score * (qc + (r ? mat_row(r->queries, buckets[key])[c] : 0));
            if (r) {
                mat_row(r->d_keys, buckets[key])[c] += d_score * qc;
                mat_row(r->d_queries, buckets[key])[c] += d_score * kc;
            }
        }
    }
}

static struct attention_gradients any_gradients(struct trial *t, struct mat dy, size_t tokens,
                                                float scale)
{
    return (struct attention_gradients){dy, any_mat(t, dy.rows, dy.cols, scale),
                                        any_mat(t, tokens, dy.cols, scale),
                                        any_mat(t, tokens, dy.cols, scale)};
}

static void check_attention_backward(struct trial *t)
{
    CLEANUP(pass) struct pass *p = training_pass(t);
    size_t length = any_size(t, 1, any_size(t, 0, 3) ? 30 : 80),
           tokens = length + any_size(t, 1, 12);
    struct span spans[] = {{0, length}, {length, tokens - length}};
    size_t size = any_size(t, 1, any_size(t, 0, 3) ? 20 : 80), cols = size * any_size(t, 1, 2),
           queries = 0;
    bool chosen = any_size(t, 0, 2) == 0;
    uint32_t *rows = room(t, tokens, sizeof *rows);
    uint16_t buckets[2 * REACH + 1];

    for (size_t row = 0; row < tokens && queries < tokens; row += chosen ? any_size(t, 0, 9) : 1)
        rows[queries++] = (uint32_t)row;
    for (size_t i = 0; i < COUNT_OF(buckets); i++)
        buckets[i] = (uint16_t)(i * (BUCKETS - 1) / (COUNT_OF(buckets) - 1));

    struct relative r = {buckets,
                         REACH,
                         NULL,
                         any_mat(t, BUCKETS, cols, 1),
                         any_mat(t, BUCKETS, cols, 1),
                         any_mat(t, BUCKETS, cols, 1),
                         any_mat(t, BUCKETS, cols, 1)};
    struct attention a = {
        .q = any_mat(t, queries, cols, 3),
        .k = any_mat(t, tokens, cols, 3),
        .v = any_mat(t, tokens, cols, 1),
        .head_size = size,
        .scale = 1 / sqrtf((float)size),
        .query_rows = chosen ? rows : NULL,
        .window = any_size(t, 0, 1) ? any_size(t, 1, 30) : 0,
        .relative = any_size(t, 0, 1) ? &r : NULL,
    };
    struct mat dy = any_mat(t, queries, cols, 1);
    struct attention_gradients got = any_gradients(t, dy, tokens, 1),
                               want = any_gradients(t, dy, tokens, 0);
    struct relative slow = r;

    slow.d_keys = copy_mat(t, r.d_keys);
    slow.d_queries = copy_mat(t, r.d_queries);
    ops_attend_backward(p, &got, &(struct batch){.token_count = tokens, spans, 2}, &a);
    a.relative = a.relative ? &slow : NULL;
    for (size_t query = 0; query < queries; query++)
        for (size_t col = 0; col < cols; col += size)
            attend_back_slowly(&want, &a, &spans[rows[query] >= length], query, col);
    expect_mats_near(t, "a query's gradient", got.q, want.q, 2e-5);
    expect_mats_near(t, "a key's gradient", got.k, want.k, 2e-5);
    expect_mats_near(t, "a value's gradient", got.v, want.v, 2e-5);
    expect_mats_near(t, "a distance's key's gradient", r.d_keys, slow.d_keys, 2e-5);
    expect_mats_near(t, "a distance's query's gradient", r.d_queries, slow.d_queries, 2e-5);
}

const struct check backward_checks[] = {
    {"activations, backward", check_activations_backward},
    {"normalize, backward", check_normalize_backward},
    {"softmax, backward", check_softmax_backward},
    {"attention, backward", check_attention_backward},
    {"dropout", check_dropout},
    {"adamw", check_adamw},
    {"matmul", check_matmul},
    {0},
};
