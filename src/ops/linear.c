/* A linear narrows its input once; then the threads share its panels. */
#include "base/numbers.h"
#include "ops/balance.h"
#include "ops/narrow.h"
#include "ops/panels.h"

/* Some outputs of a linear, from `first` on, and what becomes of them. */
struct outputs {
    struct mat y;
    size_t first;
    enum activation f;
    enum update update;
};

struct linear_job {
    struct pass *p;
    const struct linear *w;
    struct mat x;
    struct product product; /* with x as it is multiplied */
    struct outputs outputs;
};

static void narrow_row(const void *context, size_t row, size_t thread)
{
    const struct linear_job *job = context;
    struct pass *p = job->p;
    void *out = p->narrowed + row * job->product.x_stride * 4;

    p->steps[row] = narrow(p->kernels, job->w, OPERAND_ACTIVATIONS, out, mat_row(job->x, row),
                           thread_scratch(p, thread));
}

static void narrow_input(struct linear_job *job)
{
    const struct linear *w = job->w;

    job->product.words = linear_words(w);
    job->product.in_runs = w->in_runs;
    if (w->precision == PRECISION_F32) {
        job->product.x = job->x.data;
        job->product.x_stride = job->x.stride;
    } else {
        job->product.x = job->p->narrowed;
        job->product.x_stride = narrowed_stride(w->precision, w->inputs);
        job->product.x_steps = job->p->steps;
        for_each_row(job->p, OPERATION_NARROWING, job->x, narrow_row, job);
    }
}

static void multiply_panel(void *context, size_t item, size_t thread)
{
    const struct linear_job *job = context;
    const struct linear *w = job->w;
    const struct kernels *k = job->p->kernels;
    const struct outputs *out = &job->outputs;
    const float *bias = w->balance ? balance_at(w, w->balance).bias : w->bias;
    struct product product = job->product;
    size_t width = k->panel_width, size = panel_bytes(product.words, width);
    size_t panel = out->first / width + item, first = max_size(panel * width, out->first);
    size_t end = min_size((panel + 1) * width, out->first + out->y.cols);

    product.y = mat_cols(out->y, first - out->first, end - first);
    product.skipped = first % width;
    product.bias = bias ? bias + first : NULL;
    product.f = out->f;
    product.update = out->update;
    if (w->panels) {
        product.panel = (const char *)w->panels + panel * size;
        product.next_panel = (const char *)product.panel + size;
    } else {
        product.panel = panel_stream(k, w, panel, thread_scratch(job->p, thread));
    }
    k->multiply[w->precision](&product);
}

/* Each of `parts` is finished before the next begins. */
static void apply(struct pass *p, struct mat x, const struct linear *w, const struct outputs *parts,
                  size_t part_count)
{
    struct linear usable = *w;
    size_t width = p->kernels->panel_width;

    if (w->precision == PRECISION_INT8 && !w->balance)
        usable.precision = PRECISION_INT16;
    if (p->rehearsing && w->input_stats)
        input_stats_add(w->input_stats, x);
    for (size_t blocks = divide_up(x.rows, LINEAR_ROWS), first = 0; blocks > 0; blocks--) {
        size_t rows = divide_up(x.rows - first, blocks);
        struct linear_job job = {p, &usable, mat_rows(x, first, rows)};

        narrow_input(&job);
        for (const struct outputs *part = parts; part < parts + part_count; part++) {
            job.outputs = *part;
            job.outputs.y = mat_rows(part->y, first, rows);
            run_operation(p, OPERATION_PRODUCTS,
                          divide_up(part->first % width + part->y.cols, width), multiply_panel,
                          &job);
        }
        first += rows;
    }
    if (p->rehearsing && w->source.release) /* or the whole file would become resident */
        w->source.release(w->source.context);
}

void cpu_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                enum activation f, bool accumulate)
{
    apply(p, x, w, &(struct outputs){y, 0, f, accumulate ? UPDATE_ADD : UPDATE_REPLACE}, 1);
}

void cpu_gated_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                      enum activation f)
{
    const struct outputs halves[] = {{y, 0, f}, {y, y.cols, ACT_NONE, UPDATE_MULTIPLY}};

    apply(p, x, w, halves, COUNT_OF(halves));
}
