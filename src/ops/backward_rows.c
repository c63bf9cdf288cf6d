/* Training's operations on each row, or each column, by itself. */
#include "base/numbers.h"
#include "base/random.h"
#include "ops/backward.h"
#include "ops/internal.h"

#include <assert.h>

struct backward_operands {
    const struct kernels *k;
    struct mat y, x;
    const struct norm *norm;
    enum activation f;
    float rate;
    uint64_t seed;
};

/* Threads share out the columns, so that each sum runs down the rows in order. */
enum { SUMMED_COLUMNS = 128 };

static void sum_columns(void *context, size_t part, size_t thread)
{
    const struct backward_operands *o = context;
    size_t first = part * SUMMED_COLUMNS, count = min_size(SUMMED_COLUMNS, o->x.cols - first);
    float sums[SUMMED_COLUMNS] = {0};

    (void)thread;
    for (size_t row = 0; row < o->x.rows; row++)
        o->k->add(sums, mat_row(o->x, row) + first, count);
    o->k->add(o->y.data + first, sums, count);
}

void ops_sum_rows(struct pass *p, float *sums, struct mat x)
{
    run_operation(p, OPERATION_ELEMENTWISE, divide_up(x.cols, SUMMED_COLUMNS), sum_columns,
                  &(struct backward_operands){p->kernels, mat_of(sums, 1, x.cols), x});
}

static void each_row(struct pass *p, enum operation operation, row_work *work,
                     struct backward_operands o)
{
    assert(o.y.rows == o.x.rows && o.y.cols == o.x.cols);
    o.k = p->kernels;
    for_each_row(p, operation, o.y, work, &o);
}

static void copy_row(const void *context, size_t row, size_t thread)
{
    const struct backward_operands *o = context;

    (void)thread;
    memcpy(mat_row(o->y, row), mat_row(o->x, row), o->y.cols * sizeof(float));
}

void ops_copy(struct pass *p, struct mat y, struct mat x)
{
    each_row(p, OPERATION_ELEMENTWISE, copy_row, (struct backward_operands){.y = y, .x = x});
}

void ops_zero(struct mat y)
{
    for (size_t row = 0; row < y.rows; row++)
        memset(mat_row(y, row), 0, y.cols * sizeof(float));
}

void ops_scatter(struct pass *p, struct mat y, struct mat x, const uint32_t *rows)
{
    ops_zero(y);
    for (size_t i = 0; i < x.rows; i++)
        p->kernels->add(mat_row(y, rows[i]), mat_row(x, i), x.cols);
}

static void drop_row(const void *context, size_t row, size_t thread)
{
    const struct backward_operands *o = context;
    uint64_t state = o->seed + row;

    (void)thread;
    o->k->dropout(mat_row(o->y, row), mat_row(o->x, row), o->y.cols, o->rate,
                  (uint32_t)random_next(&state));
}

void ops_dropout(struct pass *p, struct mat y, struct mat x, float rate, uint64_t seed)
{
    assert(rate >= 0 && rate < 1);
    each_row(p, OPERATION_ELEMENTWISE, drop_row,
             (struct backward_operands){.y = y, .x = x, .rate = rate, .seed = random_next(&seed)});
}

static void activate_row(const void *context, size_t row, size_t thread)
{
    const struct backward_operands *o = context;

    (void)thread;
    o->k->activate(mat_row(o->y, row), mat_row(o->x, row), o->y.cols, o->f);
}

void ops_activate(struct pass *p, struct mat y, struct mat x, enum activation f)
{
    each_row(p, OPERATION_ELEMENTWISE, activate_row,
             (struct backward_operands){.y = y, .x = x, .f = f});
}

static void activate_row_backward(const void *context, size_t row, size_t thread)
{
    const struct backward_operands *o = context;

    (void)thread;
    o->k->activate_backward(mat_row(o->y, row), mat_row(o->x, row), o->y.cols, o->f);
}

void ops_activate_backward(struct pass *p, struct mat d, struct mat x, enum activation f)
{
    each_row(p, OPERATION_ELEMENTWISE, activate_row_backward,
             (struct backward_operands){.y = d, .x = x, .f = f});
}

static void normalize_row_backward(const void *context, size_t row, size_t thread)
{
    const struct backward_operands *o = context;

    (void)thread;
    o->k->normalize_backward(mat_row(o->y, row), mat_row(o->x, row), o->y.cols, o->norm);
}

void ops_normalize_backward(struct pass *p, struct mat d, struct mat x, const struct norm *w,
                            float *d_gain, float *d_bias)
{
    assert(!w->rms);
    if (w->bias)
        ops_sum_rows(p, d_bias, d);
    each_row(p, OPERATION_NORMS, normalize_row_backward,
             (struct backward_operands){.y = d, .x = x, .norm = w});
    ops_sum_rows(p, d_gain, x);
}
