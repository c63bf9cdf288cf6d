#include "ops/internal.h"

#include <math.h>

struct scaling_job {
    struct mat x, gates;
    float constant;
};

static void multiply(float *x, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        x[i] *= factor;
}

static void scale_row(const void *context, size_t row, size_t thread)
{
    const struct scaling_job *job = context;

    (void)thread;
    multiply(mat_row(job->x, row), job->x.cols, job->constant);
}

void cpu_scale(struct pass *p, struct mat x, float factor)
{
    for_each_row(p, OPERATION_ELEMENTWISE, x, scale_row,
                 &(struct scaling_job){x, .constant = factor});
}

static void gate_heads_of_row(const void *context, size_t row, size_t thread)
{
    const struct scaling_job *job = context;
    size_t size = job->x.cols / job->gates.cols;

    (void)thread;
    for (size_t h = 0; h < job->gates.cols; h++)
        multiply(mat_row(job->x, row) + h * size, size,
                 1 / (1 + expf(-mat_row(job->gates, row)[h])));
}

void cpu_gate_heads(struct pass *p, struct mat x, struct mat gates)
{
    for_each_row(p, OPERATION_ELEMENTWISE, x, gate_heads_of_row, &(struct scaling_job){x, gates});
}

static void cap_row(const void *context, size_t row, size_t thread)
{
    const struct scaling_job *job = context;
    float *x = mat_row(job->x, row), cap = job->constant;

    (void)thread;
    for (size_t i = 0; i < job->x.cols; i++)
        x[i] = cap * tanhf(x[i] / cap);
}

void cpu_soft_cap(struct pass *p, struct mat x, float cap)
{
    for_each_row(p, OPERATION_ELEMENTWISE, x, cap_row, &(struct scaling_job){x, .constant = cap});
}
