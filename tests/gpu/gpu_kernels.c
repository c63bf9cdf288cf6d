/* gpu_kernels DEVICE [CHECK...]
 *
 * Holds a GPU's operations to the CPU's on random shapes, and tries what the check at load does
 * not. Prints the device's name, and whether it has cooperative matrices. */
#include "base/arena.h"
#include "base/random.h"
#include "ops/devices.h"
#include "ops/gpu_check.h"
#include "ops/pass.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct trial {
    struct engine *engine;
    struct gpu *gpu;
    struct arena arena;
    uint64_t seed;
    struct error err;
};

static size_t any_size(struct trial *t, size_t least, size_t most)
{
    return least + random_below(&t->seed, most + 1 - least);
}

static struct mat any_mat(struct trial *t, size_t rows, size_t cols)
{
    float *values = arena_alloc(&t->arena, rows * cols, sizeof *values, &t->err);

    if (!values)
        abort();
    for (size_t i = 0; i < rows * cols; i++)
        values[i] = (float)(2 * random_unit(&t->seed) - 1);
    return mat_of(values, rows, cols);
}

static void copy_row(const void *context, size_t row, float *out)
{
    const struct mat *m = context;

    memcpy(out, mat_row(*m, row), m->cols * sizeof *out);
}

static void scale_row(struct mat m, size_t row, float factor)
{
    for (size_t c = 0; c < m.cols; c++)
        mat_row(m, row)[c] *= factor;
}

static struct pass *pass_with(struct trial *t, struct pass_limits limits, struct linear *w)
{
    struct pass *p = pass_create_on(t->gpu, t->engine, &limits, &t->err);

    if (p && (!w || pass_send_weights(p, &w, 1, &t->err)))
        return p;
    pass_destroy(p);
    return NULL;
}

static bool fetch(struct trial *t, struct pass *p, struct mat m)
{
    ops_fetch(p, m, m);
    pass_wait(p);
    return pass_check(p, &t->err);
}

static const struct check_shape smallest = {{1, 1, 1, 1}, 1, 1, 1, 1, 2, 1};

static bool random_shapes(struct trial *t)
{
    static const size_t head_sizes[] = {2, 16, 30, 64, 128, 134};

    for (size_t i = 0; i < COUNT_OF(head_sizes); i++) {
        struct check_shape s = {.head_size = head_sizes[i], .seed = i};

        for (size_t span = 0; span < COUNT_OF(s.lengths); span++)
            s.lengths[span] = any_size(t, 1, span == i % 4 ? 70 : 12);
        s.inputs = any_size(t, 1, 140);
        s.outputs = any_size(t, 1, 140);
        s.key_heads = s.head_size > 64 ? 1 : any_size(t, 1, 2);
        s.heads_per_key = s.head_size > 64 ? 1 : any_size(t, 1, 3);
        s.window = any_size(t, 1, 40);
        if (!gpu_check(t->gpu, t->engine, &s, &t->err))
            return fail_within(&t->err, "heads of %zu", s.head_size);
    }
    return gpu_check(t->gpu, t->engine, &smallest, &t->err);
}

/* Each error must be within what rounding both sides to the nearest f16 can give. `bias` gets their
 * mean share of the sum, with its sign, which truncating would make -7e-4. */
static bool is_product(struct trial *t, struct mat y, struct mat x, struct mat w, double *bias)
{
    *bias = 0;
    for (size_t r = 0; r < y.rows; r++)
        for (size_t c = 0; c < y.cols; c++) {
            double sum = 0, magnitude = 0, got = mat_row(y, r)[c];

            for (size_t i = 0; i < x.cols; i++) {
                sum += (double)mat_row(x, r)[i] * mat_row(w, c)[i];
                magnitude += fabs((double)mat_row(x, r)[i] * mat_row(w, c)[i]);
            }
            if (!(fabs(got - sum) <= 0x1p-10 * magnitude))
                return fail(&t->err, ERR_DEVICE, "y[%zu][%zu] is %g, not %g", r, c, got, sum);
            *bias += (got - sum) / magnitude / (double)(y.rows * y.cols);
        }
    return true;
}

static bool multiply(struct trial *t, struct mat x, struct mat weights, double *bias)
{
    struct linear w = {weights.rows, weights.cols, PRECISION_F16, .source = {copy_row, &weights}};
    CLEANUP(pass)
    struct pass *p = pass_with(t, (struct pass_limits){x.rows, w.outputs, 0, w.inputs}, &w);

    if (!p)
        return false;

    struct mat y = pass_mat(p, x.rows, w.outputs);

    ops_linear(p, y, x, &w);
    return fetch(t, p, y) && is_product(t, y, x, weights, bias);
}

/* Inputs and weights far above and below what f16 holds. */
static bool beyond_f16(struct trial *t)
{
    struct mat x = any_mat(t, 8, 200), w = any_mat(t, 30, 200);
    double bias = 0;

    for (size_t i = 0; i < x.rows * x.cols; i++)
        x.data[i] = fabsf(x.data[i]);
    for (size_t i = 0; i < w.rows * w.cols; i++)
        w.data[i] = fabsf(w.data[i]);
    scale_row(x, 0, 3e9f);
    scale_row(x, 1, 1e-9f);
    mat_row(x, 2)[7] = 2e5f;
    scale_row(w, 0, 1e7f);
    scale_row(w, 1, 1e-10f);
    return multiply(t, x, w, &bias) &&
           (fabs(bias) < 5e-5 || fail(&t->err, ERR_DEVICE, "rounding has a bias of %g", bias));
}

/* Beside the delta rule, inputs keep nearly all their digits. */
static bool fine_inputs(struct trial *t)
{
    enum { SIZE = 40 };
    struct mat x = any_mat(t, 3, SIZE), identity = any_mat(t, SIZE, SIZE);
    struct linear w = {SIZE, SIZE, PRECISION_F16, .source = {copy_row, &identity}};

    for (size_t i = 0; i < identity.rows * SIZE; i++)
        identity.data[i] = i % (SIZE + 1) == 0 ? 1 : 0;

    CLEANUP(pass)
    struct pass *p =
        pass_with(t, (struct pass_limits){x.rows, SIZE, 0, SIZE, .delta_key_size = 1}, &w);

    if (!p)
        return false;

    struct mat y = pass_mat(p, x.rows, SIZE);

    ops_linear(p, y, x, &w);
    if (!fetch(t, p, y))
        return false;
    for (size_t i = 0; i < x.rows * SIZE; i++)
        if (!(fabsf(mat_row(y, i / SIZE)[i % SIZE] - x.data[i]) <= 1e-6f))
            return fail(&t->err, ERR_DEVICE, "input %zu lost its digits", i);
    return true;
}

/* 1.2 MB of weights, which the tests' loader can make too large to bind. */
static bool large_matrix(struct trial *t)
{
    struct mat x = any_mat(t, 2, 512);

    return multiply(t, x, any_mat(t, 1200, 512), &(double){0});
}

static bool same_bytes(struct trial *t, struct mat got, struct mat want)
{
    for (size_t r = 0; r < want.rows; r++)
        if (memcmp(mat_row(got, r), mat_row(want, r), want.cols * sizeof(float)) != 0)
            return fail(&t->err, ERR_DEVICE, "row %zu differs", r);
    return true;
}

/* A row gives the same bytes alone, in a span of its own, as at the end of one long span. */
static bool neighbours(struct trial *t)
{
    enum { TOKENS = 75, PREFIX = 41, SIZE = 24 };
    struct mat x = any_mat(t, TOKENS, SIZE), weights = any_mat(t, SIZE, SIZE);
    struct linear w = {SIZE, SIZE, PRECISION_F16, .source = {copy_row, &weights}};
    struct span whole = {0, TOKENS},
                split[] = {{0, PREFIX}, {PREFIX, TOKENS - PREFIX, PREFIX, split}};
    CLEANUP(pass)
    struct pass *p = pass_with(t, (struct pass_limits){TOKENS, 4 * SIZE, 0, SIZE, SIZE}, &w);

    if (!p)
        return false;

    struct mat heads = pass_mat(p, TOKENS, SIZE), all = pass_mat(p, TOKENS, SIZE);
    struct mat alone = pass_mat(p, 1, SIZE);
    struct attention a = {x, x, x, SIZE, 1, .causal = true};

    ops_attend(p, heads, &(struct batch){NULL, TOKENS, &whole, 1}, &a);
    ops_linear(p, all, heads, &w);
    a.q = mat_rows(x, TOKENS - 1, 1);
    a.query_rows = &(uint32_t){TOKENS - 1};
    ops_attend(p, mat_rows(heads, 0, 1), &(struct batch){NULL, TOKENS, split, 2}, &a);
    ops_linear(p, alone, mat_rows(heads, 0, 1), &w);
    return fetch(t, p, all) && fetch(t, p, alone) &&
           same_bytes(t, alone, mat_rows(all, TOKENS - 1, 1));
}

/* More than fits between two runs of the commands goes to the device, and comes back. */
static bool many_transfers(struct trial *t)
{
    enum { ROWS = 4200, COLS = 1100 };
    struct mat table = any_mat(t, ROWS, COLS), back = any_mat(t, ROWS, COLS);
    struct mat kept = any_mat(t, 2, COLS), firsts = any_mat(t, ROWS, 1);
    int32_t *ids = arena_alloc(&t->arena, ROWS, sizeof *ids, &t->err);
    CLEANUP(pass) struct pass *p = pass_with(t, (struct pass_limits){ROWS, COLS}, NULL);

    if (!ids || !p)
        return false;
    for (int32_t i = 0; i < ROWS; i++)
        ids[i] = i;
    pass_keep(p, kept);

    struct mat x = pass_mat(p, ROWS, COLS);

    ops_look_up(p, x, &(struct row_source){copy_row, &table}, ids);
    ops_add(p, mat_rows(x, 0, 1), mat_rows(kept, 1, 1));
    ops_fetch(p, back, x);
    for (size_t r = 0; r < ROWS; r++)
        ops_fetch(p, mat_rows(firsts, r, 1), mat_cols(mat_rows(x, r, 1), 0, 1));
    pass_wait(p);
    for (size_t c = 0; c < COLS; c++)
        table.data[c] += mat_row(kept, 1)[c];
    return pass_check(p, &t->err) && same_bytes(t, back, table) &&
           same_bytes(t, firsts, mat_cols(table, 0, 1));
}

/* One operation of 128 workgroups is too much work at once. Its inputs outlast its parts, though
 * the next operation sends its own before the last part has run. */
static bool long_operation(struct trial *t)
{
    enum { TOKENS = 40, HEADS = 64, SIZE = 2, WIDTH = HEADS * SIZE };
    struct mat x = any_mat(t, TOKENS, WIDTH), added = any_mat(t, TOKENS, WIDTH), y[2];
    struct pass_limits limits = {TOKENS, WIDTH, .head_size = SIZE};
    CLEANUP(pass) struct pass *on_gpu = pass_with(t, limits, NULL);
    CLEANUP(pass) struct pass *on_cpu = on_gpu ? pass_create(t->engine, &limits, &t->err) : NULL;
    double usual = t->gpu->most_work;
    bool ok = on_cpu;

    t->gpu->most_work = TOKENS * TOKENS * WIDTH;
    for (size_t i = 0; ok && i < COUNT_OF(y); i++) {
        struct pass *p = i ? on_cpu : on_gpu;

        y[i] = pass_mat(p, TOKENS, WIDTH);
        ops_attend(p, y[i], &(struct batch){NULL, TOKENS, &(struct span){0, TOKENS}, 1},
                   &(struct attention){x, x, x, SIZE, 1});
        ops_add(p, y[i], added);
        ok = fetch(t, p, y[i]);
    }
    t->gpu->most_work = usual;
    return ok && gpu_results_agree(y[0], y[1], &t->err);
}

/* Fails each allocation in turn while a GPU is opened and checked. */
static bool starved(struct trial *t)
{
    size_t blocks = mem_live_blocks();
    bool ok = false;

    for (long allowed = 0; !ok; allowed++) {
        mem_fail_after(allowed, false);

        struct gpu *gpu = gpu_open(t->gpu->index, &t->err);

        ok = gpu && gpu_check(gpu, t->engine, &smallest, &t->err);
        mem_fail_after(-1, false);
        if (gpu)
            gpu->close(gpu);
        if (!ok && t->err.kind != ERR_MEMORY)
            return false;
    }
    return mem_live_blocks() == blocks || fail(&t->err, ERR_MEMORY, "a block was not freed");
}

static const struct {
    const char *name;
    bool (*run)(struct trial *t);
} checks[] = {
    {"random-shapes", random_shapes},   {"beyond-f16", beyond_f16},
    {"large-matrix", large_matrix},     {"neighbours", neighbours},
    {"many-transfers", many_transfers}, {"starved", starved},
    {"fine-inputs", fine_inputs},       {"long-operation", long_operation},
};

static bool run_check(struct trial *t, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (strcmp(checks[i].name, name) == 0)
            return checks[i].run(t) || fail_within(&t->err, "%s", name);
    return fail(&t->err, ERR_USAGE, "there is no check %s", name);
}

int main(int argc, char **argv)
{
    struct trial t = {.seed = 1};

    t.engine = argc > 1 ? engine_create(&(struct engine_options){.threads = 1}, &t.err) : NULL;

    bool ok = t.engine && device_find(&t.gpu, t.engine, argv[1], &t.err);

    if (ok)
        printf("%s%s\n", t.gpu->name, t.gpu->has_cooperative_matrices ? ", cooperative" : "");
    for (int i = 2; ok && i < argc; i++)
        ok = run_check(&t, argv[i]);
    if (!ok)
        fprintf(stderr, "%s\n", t.err.message);
    arena_cleanup(&t.arena);
    engine_destroy(t.engine);
    return !ok;
}
