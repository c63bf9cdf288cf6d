#include "ops/gpu_check.h"

#include "base/arena.h"
#include "base/random.h"
#include "ops/convolution.h"
#include "ops/delta_rule.h"
#include "ops/scaling.h"

#include <assert.h>
#include <math.h>

enum { REACH = 20, BUCKETS = 14, TAPS = 3, MOST_HEADS = 6 };

/* What both back ends are given. */
struct operands {
    const struct check_shape *shape;
    size_t tokens, width, keys; /* the columns of queries, and of keys */
    struct mat values;          /* random, with as many rows and columns as anything needs */
    struct mat weights;
    struct linear f16, f32;
    struct span chained[4], apart[4];
    uint32_t *marks; /* two of every three rows */
    size_t mark_count;
    int32_t *reversed;
    uint16_t buckets[2 * REACH + 1];
};

static void copy_row(const void *context, size_t row, float *out)
{
    const struct mat *m = context;

    memcpy(out, mat_row(*m, row), m->cols * sizeof *out);
}

static struct mat some_values(const struct operands *o, size_t rows, size_t cols, size_t shift)
{
    return mat_cols(mat_rows(o->values, shift, rows), shift, cols);
}

/* A mat of the pass with a row for each token. It starts at an odd place, as a net's can. */
static struct mat filled(struct pass *p, const struct operands *o, size_t cols, size_t shift)
{
    struct mat m = mat_cols(pass_mat(p, o->tokens, cols + 1), 1, cols);
    struct mat table = some_values(o, o->tokens, cols, shift);

    ops_look_up(p, m, &(struct row_source){copy_row, &table}, o->reversed);
    return m;
}

static struct batch batch_of(const struct operands *o, const struct span *spans)
{
    return (struct batch){NULL, o->tokens, spans, COUNT_OF(o->chained), o->marks, o->mark_count};
}

/* The variant is the activation. The last two add to y, one of them from inputs beyond f16's range.
 */
static struct mat product(struct pass *p, const struct operands *o, const struct linear *w,
                          size_t variant)
{
    struct mat x = filled(p, o, w->inputs, 1), y = filled(p, o, w->outputs, 2);

    ops_scale(p, x, 0.9f); /* with more digits than one f16 holds */
    if (variant > ACT_SIGMOID + 1)
        ops_scale(p, mat_rows(x, 0, 1), 0x1p20f);
    if (variant > ACT_SIGMOID)
        ops_linear_add(p, y, x, w);
    else
        ops_linear_act(p, y, x, w, (enum activation)variant);
    return y;
}

static struct mat product_f16(struct pass *p, const struct operands *o, size_t variant)
{
    return product(p, o, &o->f16, variant);
}

static struct mat product_f32(struct pass *p, const struct operands *o, size_t variant)
{
    return product(p, o, &o->f32, variant);
}

static struct mat norms(struct pass *p, const struct operands *o, size_t variant)
{
    struct mat x = filled(p, o, o->width, 0);
    struct norm w = {mat_row(o->values, 1), variant ? NULL : mat_row(o->values, 2), 1e-2f, variant};

    if (variant == 2)
        ops_normalize_heads(p, x, o->shape->head_size, &w);
    else
        ops_normalize(p, x, x, &w);
    return x;
}

static struct mat elementwise(struct pass *p, const struct operands *o, size_t variant)
{
    struct mat x = filled(p, o, o->width, 0), other = filled(p, o, o->width, 1);

    ops_scale(p, x, variant ? 100 : 3);
    ops_gate(p, x, x, other, variant ? ACT_SILU : ACT_GELU_TANH);
    ops_soft_cap(p, x, 2);
    ops_add(p, x, variant ? other : some_values(o, 1, x.cols, 2));
    ops_gate_heads(p, x, mat_cols(other, 0, o->width / o->shape->head_size));
    return x;
}

static struct mat gathering(struct pass *p, const struct operands *o, size_t variant)
{
    struct mat x = filled(p, o, o->width, 0);
    struct mat y = variant ? mat_rows(x, 0, o->mark_count) : pass_mat(p, o->mark_count, x.cols);

    ops_gather(p, y, x, o->marks);
    return y;
}

static struct mat means(struct pass *p, const struct operands *o, size_t variant)
{
    struct mat y = pass_mat(p, 1, o->width);

    ops_mean_rows(p, y.data, mat_rows(filled(p, o, o->width, 0), 0, variant ? 0 : o->tokens));
    return y;
}

static struct mat rotation(struct pass *p, const struct operands *o, size_t variant)
{
    size_t size = o->shape->head_size;
    struct mat x = filled(p, o, o->width, 0);
    struct mat angles = pass_mat(p, o->tokens, variant ? 2 * divide_up(size, 4) : size);
    struct batch batch = batch_of(o, o->chained);

    ops_rotary_angles(p, angles, &batch, o->values.data);
    ops_rotate(p, x, size, angles);
    return x;
}

static struct mat convolution(struct pass *p, const struct operands *o, size_t variant)
{
    struct mat y = pass_mat(p, o->tokens, o->width);
    struct batch batch = batch_of(o, o->chained);
    struct convolution w = {some_values(o, TAPS, y.cols, 1), variant ? o->values.data : NULL,
                            variant ? ACT_SILU : ACT_NONE};

    ops_convolve(p, y, filled(p, o, y.cols, 0), &batch, &w);
    return y;
}

/* `a` has all but its mats and its head size. */
static struct mat attend(struct pass *p, const struct operands *o, struct attention a, size_t keys)
{
    struct batch batch = batch_of(o, a.causal ? o->chained : o->apart);

    a.head_size = o->shape->head_size;
    a.scale = 4 / sqrtf((float)a.head_size);
    a.q = mat_rows(filled(p, o, o->width, 0), 0, a.query_rows ? o->mark_count : o->tokens);
    a.k = filled(p, o, keys, 1);
    a.v = filled(p, o, keys, 2);

    struct mat y = pass_mat(p, a.q.rows, a.q.cols);

    ops_attend(p, y, &batch, &a);
    return y;
}

static struct mat attention(struct pass *p, const struct operands *o, size_t variant)
{
    struct attention a = {.causal = variant & 1, .window = variant & 2 ? o->shape->window : 0};

    a.query_rows = variant == 1 || variant == 2 ? o->marks : NULL;
    a.sinks = variant == 3 ? o->values.data : NULL;
    return attend(p, o, a, o->keys);
}

static struct mat relative_attention(struct pass *p, const struct operands *o, size_t variant)
{
    struct relative r = {o->buckets, REACH, .bias = variant ? NULL : o->values.data};

    if (variant) {
        r.keys = some_values(o, BUCKETS, o->width, 3);
        r.queries = some_values(o, BUCKETS, o->width, 4);
    }
    return attend(p, o,
                  (struct attention){.query_rows = variant == 2 ? o->marks : NULL, .relative = &r},
                  o->width);
}

static struct mat delta_rule(struct pass *p, const struct operands *o, size_t variant)
{
    static const float log_decay[MOST_HEADS] = {-0.1f, -4, -0.01f, -1, -30, -2};
    size_t size = o->shape->head_size, heads = o->width / size;
    struct mat y = pass_mat(p, o->tokens, o->width), gates = filled(p, o, 2 * heads, 3);
    struct batch batch = batch_of(o, o->chained);
    struct delta_rule d = {filled(p, o, o->keys, 0),
                           filled(p, o, o->keys, 1),
                           filled(p, o, o->width, 2),
                           size,
                           variant,
                           mat_cols(gates, 0, heads),
                           mat_cols(gates, heads, heads),
                           log_decay,
                           o->values.data};

    assert(heads <= MOST_HEADS);
    ops_scale(p, gates, 6);
    ops_scale(p, d.k, 1 / sqrtf((float)size)); /* a longer key makes the state grow */
    ops_delta_rule(p, y, &batch, &d);
    return y;
}

static const struct check {
    const char *name;
    struct mat (*run)(struct pass *p, const struct operands *o, size_t variant);
    size_t variants;
} checks[] = {
    {"elementwise operations", elementwise, 2},
    {"products in f16", product_f16, ACT_SIGMOID + 3},
    {"products in f32", product_f32, ACT_SIGMOID + 3},
    {"norms", norms, 3},
    {"gathered rows", gathering, 2},
    {"means", means, 2},
    {"rotary positions", rotation, 2},
    {"convolutions", convolution, 2},
    {"attention", attention, 4},
    {"relative attention", relative_attention, 3},
    {"the delta rule", delta_rule, 2},
};

static void make_spans(struct operands *o)
{
    for (size_t i = 0; i < COUNT_OF(o->chained); i++) {
        const struct span *parent = i == 1 || i == 2 ? &o->chained[i - 1] : NULL;

        o->apart[i] = (struct span){o->tokens, o->shape->lengths[i]};
        o->chained[i] =
            (struct span){o->tokens, o->apart[i].length, parent ? o->tokens : 0, parent};
        o->tokens += o->apart[i].length;
    }
}

static bool make_operands(struct operands *o, struct arena *arena, struct error *err)
{
    enum { MOST_SHIFT = 5 };
    const struct check_shape *s = o->shape;
    uint64_t seed = s->seed;

    make_spans(o);
    o->keys = s->key_heads * s->head_size;
    o->width = s->heads_per_key * o->keys;

    size_t rows = max_size(max_size(o->tokens, s->outputs), BUCKETS) + MOST_SHIFT;
    size_t cols = max_size(max_size(s->inputs, s->outputs), o->width) + MOST_SHIFT;

    o->values = mat_of(arena_alloc(arena, rows * cols, sizeof(float), err), rows, cols);
    o->marks = arena_alloc(arena, o->tokens, sizeof *o->marks, err);
    o->reversed = arena_alloc(arena, o->tokens, sizeof *o->reversed, err);
    if (!o->values.data || !o->marks || !o->reversed)
        return false;

    /* f16 holds these exactly, and a product's inputs take two, so one tolerance serves all. */
    for (size_t i = 0; i < rows * cols; i++)
        o->values.data[i] = ((float)random_below(&seed, 129) - 64) / 64;
    for (size_t i = 0; i < o->tokens; i++) {
        o->reversed[i] = (int32_t)(o->tokens - 1 - i);
        if (i % 3 != 1)
            o->marks[o->mark_count++] = (uint32_t)i;
    }
    for (size_t i = 0; i < COUNT_OF(o->buckets); i++)
        o->buckets[i] = (uint16_t)(i * BUCKETS / COUNT_OF(o->buckets));
    o->weights = some_values(o, s->outputs, s->inputs, MOST_SHIFT);
    o->f32 = (struct linear){s->outputs, s->inputs, PRECISION_F32, o->values.data,
                             .source = {copy_row, &o->weights}};
    o->f16 = o->f32;
    return true;
}

static struct mat result_of(struct pass *p, const struct operands *o, const struct check *check,
                            size_t variant)
{
    pass_begin(p);

    struct mat y = check->run(p, o, variant);

    ops_fetch(p, y, y);
    pass_wait(p);
    return y;
}

bool gpu_results_agree(struct mat got, struct mat want, struct error *err)
{
    for (size_t r = 0; r < want.rows; r++) {
        const float *ours = mat_row(got, r), *theirs = mat_row(want, r);
        float peak = 1;

        for (size_t c = 0; c < want.cols; c++)
            peak = fmaxf(peak, fabsf(theirs[c]));
        for (size_t c = 0; c < want.cols; c++)
            if (!(fabsf(ours[c] - theirs[c]) <= 1e-4f * peak))
                return fail(err, ERR_DEVICE, "%g where the CPU gives %g", ours[c], theirs[c]);
    }
    return true;
}

bool gpu_check(struct gpu *gpu, struct engine *engine, const struct check_shape *shape,
               struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct operands for_cpu = {shape};

    if (!make_operands(&for_cpu, &arena, err))
        return false;

    struct operands for_gpu = for_cpu;
    struct pass_limits limits = {for_cpu.tokens,
                                 5 * for_cpu.values.cols,
                                 .widest_input = shape->inputs,
                                 .head_size = shape->head_size,
                                 .position_buckets = BUCKETS,
                                 .position_heads = MOST_HEADS,
                                 .delta_key_size = shape->head_size};
    CLEANUP(pass) struct pass *on_cpu = pass_create(engine, &limits, err);
    CLEANUP(pass) struct pass *on_gpu = on_cpu ? pass_create_on(gpu, engine, &limits, err) : NULL;

    for_gpu.f16.precision = PRECISION_F16;
    if (!on_gpu ||
        !pass_send_weights(on_gpu, (struct linear *[]){&for_gpu.f16, &for_gpu.f32}, 2, err))
        return false;
    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++)
        for (size_t variant = 0; variant < check->variants; variant++) {
            struct mat got = result_of(on_gpu, &for_gpu, check, variant);

            if (!pass_check(on_gpu, err))
                return false;
            if (!gpu_results_agree(got, result_of(on_cpu, &for_cpu, check, variant), err))
                return fail_within(err, "the driver of %s gets %s wrong", gpu->name, check->name);
        }
    return true;
}

/* Between them, these cross the edge of every kernel's tile, and fill no last one. */
bool gpu_check_at_load(struct gpu *gpu, struct engine *engine, struct error *err)
{
    static const struct check_shape long_spans = {{35, 3, 9, 22}, 75, 70, 2, 2, 18, 11, 1};
    static const struct check_shape wide_head = {{3, 2, 1, 2}, 5, 3, 1, 1, 134, 2, 2};

    return gpu_check(gpu, engine, &long_spans, err) && gpu_check(gpu, engine, &wide_head, err);
}
