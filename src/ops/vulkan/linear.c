#include "ops/vulkan/operations.h"
#include "ops/vulkan/weights.h"

enum { TILE = 64 }; /* as in shaders/product.glsl */

static struct operand rows_of(struct operand o, size_t first, size_t count)
{
    return (struct operand){o.buffer, o.offset + first * o.stride * 4, count * o.stride * 4,
                            o.stride};
}

/* x in f16, and what undoes the scale of each row. Both lie in the scratch. */
struct narrowed {
    struct operand halves, steps;
};

/* The delta rule's state gathers up the errors of all its tokens, so in such a net each input is
 * the sum of two f16s, and the weights are passed over twice. */
static size_t narrowed_row_size(const struct pass *p, size_t inputs)
{
    return gpu_row_size(inputs, PRECISION_F16) * (p->limits.delta_key_size ? 2 : 1);
}

static struct narrowed narrow(struct pass *p, struct mat x)
{
    VkBuffer scratch = p->recorder->scratch.buffer;
    size_t size = narrowed_row_size(p, x.cols);
    struct narrowed out = {
        {scratch, 0, x.rows * size, size / 4},
        {scratch, round_up(x.rows * size, GPU_ALIGNMENT), x.rows * sizeof(float)}};

    recorder_dispatch(p, &(struct dispatch){KERNEL_NARROW,
                                            OPERATION_NARROWING,
                                            x.rows,
                                            {out.halves, out.steps, recorder_operand(p, x)},
                                            {x.cols, gpu_row_size(x.cols, PRECISION_F16) / 4}});
    return out;
}

/* A matrix that is too large to bind, as a vocabulary's can be, goes in parts. */
static void multiply_rows(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                          enum activation f, bool accumulate)
{
    const struct device *d = p->recorder->device;
    const struct gpu_linear *weights = w->on_gpu;
    bool cooperates = d->gpu.has_cooperative_matrices && w->precision == PRECISION_F16;
    struct narrowed narrowed = cooperates ? narrow(p, x) : (struct narrowed){0};
    size_t at_once = device_largest_operand(d) / (weights->rows.stride * 4);

    for (size_t first = 0; first < w->outputs; first += at_once) {
        size_t count = min_size(at_once, w->outputs - first);

        recorder_dispatch(
            p, &(struct dispatch){
                   cooperates ? KERNEL_COOPERATIVE_PRODUCT : KERNEL_PRODUCT,
                   OPERATION_PRODUCTS,
                   divide_up(y.rows, TILE) * divide_up(count, TILE),
                   {recorder_operand(p, mat_cols(y, first, count)),
                    cooperates ? narrowed.halves : recorder_operand(p, x),
                    rows_of(weights->rows, first, count), rows_of(weights->terms, first, count),
                    narrowed.steps},
                   {y.rows, count, w->inputs, f, accumulate, w->precision == PRECISION_F32},
                   2.0 * (double)(round_up(y.rows, TILE) * count * w->inputs)});
    }
}

void vulkan_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                   enum activation f, bool accumulate)
{
    size_t narrowed_size = narrowed_row_size(p, x.cols) + sizeof(float);
    size_t at_once = (GPU_SCRATCH_SIZE - GPU_ALIGNMENT) / narrowed_size;

    for (size_t first = 0; first < y.rows; first += at_once) {
        size_t count = min_size(at_once, y.rows - first);

        multiply_rows(p, mat_rows(y, first, count), mat_rows(x, first, count), w, f, accumulate);
    }
}
