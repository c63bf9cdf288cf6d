/* The products of a backward pass. Both sides change with every step, so each is laid out as it is
 * needed: the left as a linear's input is, and the right a panel at a time by the thread that uses
 * it. In int16, each row of the left and each column of the right has its own scale. */
#include "base/numbers.h"
#include "ops/backward.h"
#include "ops/narrow.h"

#include <assert.h>

struct matmul_job {
    struct pass *p;
    struct matmul m;        /* with the part of a that is being multiplied */
    struct product product; /* with that part of y, and no panel yet */
};

static struct mat panel_columns(const struct kernels *k, struct mat x, size_t panel)
{
    size_t first = panel * k->panel_width;

    return mat_cols(x, first, min_size(k->panel_width, x.cols - first));
}

static void *narrowed_row(const struct matmul_job *job, size_t row)
{
    return job->p->narrowed + row * job->product.x_stride * 4;
}

static void narrow_row(const void *context, size_t row, size_t thread)
{
    const struct matmul_job *job = context;
    struct linear shape = {.inputs = job->m.a.cols, .precision = job->m.precision};

    job->p->steps[row] =
        narrow(job->p->kernels, &shape, OPERAND_ACTIVATIONS, narrowed_row(job, row),
               mat_row(job->m.a, row), thread_scratch(job->p, thread));
}

/* Some columns of a become rows, by way of a panel. */
static void narrow_transposed(void *context, size_t panel, size_t thread)
{
    const struct matmul_job *job = context;
    const struct kernels *k = job->p->kernels;
    struct mat columns = panel_columns(k, job->m.a, panel);
    size_t width = k->panel_width, words = job->product.words;
    void *scratch = thread_scratch(job->p, thread);

    narrow_columns(k, job->m.precision, OPERAND_ACTIVATIONS, scratch, columns);
    k->transpose(narrowed_row(job, panel * width), job->product.x_stride, scratch, width, words + 1,
                 columns.cols); /* with the starting sums */
    memcpy(job->p->steps + panel * width, panel_steps(scratch, words, width),
           columns.cols * sizeof(float));
}

static void multiply_panel(void *context, size_t panel, size_t thread)
{
    const struct matmul_job *job = context;
    const struct kernels *k = job->p->kernels;
    struct product product = job->product;
    void *scratch = thread_scratch(job->p, thread);

    narrow_columns(k, job->m.precision, OPERAND_WEIGHTS, scratch,
                   panel_columns(k, job->m.b, panel));
    product.y = panel_columns(k, product.y, panel);
    product.panel = scratch;
    k->multiply[job->m.precision](&product);
}

static void multiply_part(struct pass *p, struct mat y, struct matmul m)
{
    size_t width = p->kernels->panel_width;
    struct matmul_job job = {p, m};

    job.product = (struct product){
        .y = y,
        .x = p->narrowed,
        .x_stride = narrowed_stride(m.precision, m.b.rows),
        .words = narrowed_words(m.precision, m.b.rows),
        .x_steps = m.precision == PRECISION_F32 ? NULL : p->steps,
        .update = m.accumulate ? UPDATE_ADD : UPDATE_REPLACE,
    };
    if (m.transpose_a)
        run_operation(p, OPERATION_NARROWING, divide_up(y.rows, width), narrow_transposed, &job);
    else
        for_each_row(p, OPERATION_NARROWING, m.a, narrow_row, &job);
    run_operation(p, OPERATION_PRODUCTS, divide_up(y.cols, width), multiply_panel, &job);
}

void ops_matmul(struct pass *p, struct mat y, struct matmul m)
{
    struct mat a = m.a;

    assert(y.rows == (m.transpose_a ? a.cols : a.rows) && y.cols == m.b.cols);
    assert(m.b.rows == (m.transpose_a ? a.rows : a.cols) && m.b.rows <= p->limits.widest_input);
    assert(p->limits.training && m.precision != PRECISION_INT8);
    for (size_t parts = divide_up(y.rows, LINEAR_ROWS), first = 0; parts > 0; parts--) {
        size_t rows = divide_up(y.rows - first, parts);

        m.a = m.transpose_a ? mat_cols(a, first, rows) : mat_rows(a, first, rows);
        multiply_part(p, mat_rows(y, first, rows), m);
        first += rows;
    }
}
