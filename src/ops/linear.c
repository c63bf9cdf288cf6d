/* A linear narrows its input once; then the threads share its panels. */
#include "base/numbers.h"
#include "ops/balance.h"
#include "ops/narrow.h"
#include "ops/panels.h"

struct linear_job {
    struct pass *p;
    const struct linear *w;
    struct mat x;
    struct product product; /* with all of y, and no panel yet */
};

static void narrow_row(const void *context, size_t row, size_t thread)
{
    const struct linear_job *job = context;
    struct pass *p = job->p;
    void *out = p->narrowed + row * job->product.x_stride * 4;

    p->steps[row] = narrow(p->kernels, job->w, OPERAND_ACTIVATIONS, out, mat_row(job->x, row),
                           thread_scratch(p, thread));
}

static void multiply_panel(void *context, size_t panel, size_t thread)
{
    const struct linear_job *job = context;
    const struct linear *w = job->w;
    const struct kernels *k = job->p->kernels;
    struct product product = job->product;
    size_t first = panel * k->panel_width, size = panel_bytes(product.words, k->panel_width);

    product.y = mat_cols(product.y, first, min_size(k->panel_width, w->outputs - first));
    product.bias = product.bias ? product.bias + first : NULL;
    if (w->panels) {
        product.panel = (const char *)w->panels + panel * size;
        product.next_panel = (const char *)product.panel + size;
    } else {
        product.panel = panel_stream(k, w, panel, thread_scratch(job->p, thread));
    }
    k->multiply[w->precision](&product);
}

static void multiply_rows(struct pass *p, struct product product, struct mat x,
                          const struct linear *w)
{
    struct linear_job job = {p, w, x, product};

    job.product.words = narrowed_words(w->precision, w->inputs);
    if (w->precision == PRECISION_F32) {
        job.product.x = x.data;
        job.product.x_stride = x.stride;
    } else {
        job.product.x = p->narrowed;
        job.product.x_stride = narrowed_stride(w->precision, w->inputs);
        job.product.x_steps = p->steps;
        for_each_row(p, OPERATION_NARROWING, x, narrow_row, &job);
    }
    run_operation(p, OPERATION_PRODUCTS, divide_up(w->outputs, p->kernels->panel_width),
                  multiply_panel, &job);
}

void cpu_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                enum activation f, bool accumulate)
{
    struct linear usable = *w;
    struct product product = {.f = f, .accumulate = accumulate};

    if (w->precision == PRECISION_INT8 && !w->balance)
        usable.precision = PRECISION_INT16;
    if (p->rehearsing && w->input_stats)
        input_stats_add(w->input_stats, x);
    product.bias = w->balance ? balance_at(w, w->balance).bias : w->bias;
    for (size_t parts = divide_up(x.rows, LINEAR_ROWS), first = 0; parts > 0; parts--) {
        size_t rows = divide_up(x.rows - first, parts);

        product.y = mat_rows(y, first, rows);
        multiply_rows(p, product, mat_rows(x, first, rows), &usable);
        first += rows;
    }
    if (p->rehearsing && w->source.release) /* or the whole file would become resident */
        w->source.release(w->source.context);
}
