#include "ops/convolution.h"

#include "ops/internal.h"

struct convolution_job {
    const struct kernels *k;
    struct mat y, x;
    const struct batch *batch;
    const struct convolution *w;
};

static const struct span *span_of(const struct batch *batch, size_t row)
{
    size_t low = 0, high = batch->span_count - 1;

    while (low < high) {
        size_t middle = (low + high + 1) / 2;

        if (batch->spans[middle].first <= row)
            low = middle;
        else
            high = middle - 1;
    }
    return &batch->spans[low];
}

static void convolve_row(const void *context, size_t row, size_t thread)
{
    const struct convolution_job *job = context;
    const struct span *span = span_of(job->batch, row);
    size_t position = span->position + row - span->first, taps = job->w->taps.rows;
    const float *x[CONVOLUTION_MAX_TAPS] = {0};

    (void)thread;
    for (size_t back = 0; back < taps && back <= position; back++) {
        while (position - back < span->position)
            span = span->parent;
        x[taps - 1 - back] = mat_row(job->x, span->first + position - back - span->position);
    }
    job->k->convolve(mat_row(job->y, row), x, job->w->taps, job->w->bias, job->w->f);
}

void cpu_convolve(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                  const struct convolution *w)
{
    for_each_row(p, OPERATION_ELEMENTWISE, y, convolve_row,
                 &(struct convolution_job){p->kernels, y, x, batch, w});
}
