/* The back end's table, and the operations that take each row or value by itself. */
#include "ops/convolution.h"
#include "ops/vulkan/operations.h"
#include "ops/vulkan/weights.h"

enum { THREADS = 128 }; /* in a workgroup of elementwise.comp and rotate.comp */

enum elementwise { COPY, ADD, GATE, SCALE, GATE_HEADS, SOFT_CAP, GATHER, MEAN, CONVOLVE };

struct each_value {
    enum elementwise kind;
    struct operand y, a, b, c, rows;
    size_t size;
    float constant;
    enum activation f;
};

/* `shape` is y's. */
static void for_each_value(struct pass *p, struct mat shape, struct each_value e)
{
    recorder_dispatch(p, &(struct dispatch){KERNEL_ELEMENTWISE,
                                            OPERATION_ELEMENTWISE,
                                            divide_up(shape.rows * shape.cols, THREADS),
                                            {e.y, e.a, e.b, e.c, e.rows},
                                            {e.kind, shape.rows, shape.cols, e.size, e.f,
                                             float_bits(e.constant)}});
}

static void in_place(struct pass *p, struct mat x, struct each_value e)
{
    e.y = e.a = recorder_operand(p, x);
    for_each_value(p, x, e);
}

static void normalize(struct pass *p, struct mat y, struct mat x, size_t size, const struct norm *w)
{
    recorder_dispatch(
        p, &(struct dispatch){KERNEL_NORMALIZE,
                              OPERATION_NORMS,
                              y.rows * (y.cols / size),
                              {recorder_operand(p, y), recorder_operand(p, x),
                               vector_operand(p, w->gain, size), vector_operand(p, w->bias, size)},
                              {size, y.cols / size, w->rms, float_bits(w->epsilon)}});
}

static void gate(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f)
{
    for_each_value(p, y,
                   (struct each_value){GATE, recorder_operand(p, y), recorder_operand(p, a),
                                       recorder_operand(p, b), .f = f});
}

static void add(struct pass *p, struct mat y, struct mat x)
{
    struct operand added = recorder_operand(p, x);

    added.stride = x.rows == 1 ? 0 : added.stride;
    in_place(p, y, (struct each_value){ADD, .b = added});
}

static void scale(struct pass *p, struct mat x, float factor)
{
    in_place(p, x, (struct each_value){SCALE, .constant = factor});
}

static void gate_heads(struct pass *p, struct mat x, struct mat gates)
{
    in_place(p, x,
             (struct each_value){GATE_HEADS, .b = recorder_operand(p, gates),
                                 .size = x.cols / gates.cols});
}

static void soft_cap(struct pass *p, struct mat x, float cap)
{
    in_place(p, x, (struct each_value){SOFT_CAP, .constant = cap});
}

/* Embeddings stay in their file, and a GPU's sines of large angles are coarse, so the CPU computes
 * both, straight into what is sent. */
static struct pass on_cpu(const struct pass *p)
{
    struct pass host = *p;

    host.backend = &cpu_backend;
    return host;
}

static void look_up(struct pass *p, struct mat y, const struct row_source *table,
                    const int32_t *ids)
{
    struct pass host = on_cpu(p);
    size_t at_once = recorder_rows_at_once(y.cols * sizeof(float));

    for (size_t first = 0; first < y.rows; first += at_once) {
        struct mat part = mat_rows(y, first, min_size(at_once, y.rows - first));
        struct each_value copy = {COPY, recorder_operand(p, part)};
        float *room = recorder_stage(p, &copy.a, part.rows, part.cols);

        if (room)
            cpu_look_up(&host, mat_of(room, part.rows, part.cols), table, ids + first);
        for_each_value(p, part, copy);
    }
}

static void rotary_angles(struct pass *p, struct mat angles, const struct batch *batch,
                          const float *frequencies)
{
    struct pass host = on_cpu(p);
    struct each_value copy = {COPY, recorder_operand(p, angles)};
    float *room = recorder_stage(p, &copy.a, angles.rows, angles.cols);

    if (room)
        cpu_rotary_angles(&host, mat_of(room, angles.rows, angles.cols), batch, frequencies);
    for_each_value(p, angles, copy);
}

static void rotate(struct pass *p, struct mat x, size_t head_size, struct mat angles)
{
    size_t heads = x.cols / head_size, pairs = angles.cols / 2;

    recorder_dispatch(p, &(struct dispatch){KERNEL_ROTATE,
                                            OPERATION_ELEMENTWISE,
                                            divide_up(x.rows * heads * pairs, THREADS),
                                            {recorder_operand(p, x), recorder_operand(p, angles)},
                                            {x.rows, heads, head_size, pairs}});
}

/* Through the scratch, since y may be the top of x and its rows are written in any order. */
static void gather(struct pass *p, struct mat y, struct mat x, const uint32_t *rows)
{
    size_t at_once = recorder_rows_at_once(y.cols * sizeof(float));

    for (size_t first = 0; first < y.rows; first += at_once) {
        struct mat part = mat_rows(y, first, min_size(at_once, y.rows - first));
        struct operand scratch = recorder_scratch(p, part.rows, y.cols);
        struct each_value gathering = {GATHER, scratch, recorder_operand(p, x)};
        uint32_t *room = recorder_stage(p, &gathering.rows, part.rows, 1);

        if (room)
            memcpy(room, rows + first, part.rows * sizeof *rows);
        for_each_value(p, part, gathering);
        for_each_value(p, part, (struct each_value){COPY, recorder_operand(p, part), scratch});
    }
}

static void mean_rows(struct pass *p, float *out, struct mat x)
{
    struct mat y = mat_of(out, 1, x.cols);
    struct operand to = recorder_holds(p, out) ? recorder_operand(p, y) : recorder_result(p, y);

    for_each_value(p, y, (struct each_value){MEAN, to, recorder_operand(p, x), .size = x.rows});
}

static void convolve(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                     const struct convolution *w)
{
    struct each_value e = {CONVOLVE,
                           recorder_operand(p, y),
                           recorder_operand(p, x),
                           recorder_operand(p, w->taps),
                           vector_operand(p, w->bias, y.cols),
                           .size = w->taps.rows,
                           .f = w->f};
    uint32_t *before = recorder_stage(p, &e.rows, y.rows, 1);

    for (const struct span *s = batch->spans; before && s < batch->spans + batch->span_count; s++) {
        before[s->first] =
            s->parent ? (uint32_t)(s->parent->first + s->parent->length - 1) : UINT32_MAX;
        for (size_t row = s->first + 1; row < s->first + s->length; row++)
            before[row] = (uint32_t)row - 1;
    }
    for_each_value(p, y, e);
}

static void fetch(struct pass *p, struct mat y, struct mat x)
{
    size_t at_once = recorder_rows_at_once(y.cols * sizeof(float));

    for (size_t first = 0; first < y.rows; first += at_once) {
        size_t count = min_size(at_once, y.rows - first);
        struct mat part = mat_rows(y, first, count);

        for_each_value(p, part,
                       (struct each_value){COPY, recorder_result(p, part),
                                           recorder_operand(p, mat_rows(x, first, count))});
    }
}

const struct backend vulkan_backend = {
    .linear = vulkan_linear,
    .normalize = normalize,
    .gate = gate,
    .add = add,
    .scale = scale,
    .gate_heads = gate_heads,
    .soft_cap = soft_cap,
    .look_up = look_up,
    .gather = gather,
    .mean_rows = mean_rows,
    .rotary_angles = rotary_angles,
    .rotate = rotate,
    .convolve = convolve,
    .attend = vulkan_attend,
    .delta_rule = vulkan_delta_rule,
    .fetch = fetch,
    .open = recorder_open,
    .close = recorder_close,
    .send_weights = vulkan_send_weights,
    .keep = vulkan_keep,
    .wait = recorder_wait,
    .check = recorder_check,
};
