#include "harness.h"

#include "base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHAPES = 40 };

void *room(struct trial *t, size_t count, size_t size)
{
    struct error err;

    if (!mem_reserve(&t->blocks, &t->block_capacity, t->block_count + 1, sizeof *t->blocks, &err))
        abort();
    t->blocks[t->block_count] = mem_alloc(count, size, &err);
    if (!t->blocks[t->block_count])
        abort();
    return t->blocks[t->block_count++];
}

size_t any_size(struct trial *t, size_t least, size_t most)
{
    return least + random_below(&t->seed, most + 1 - least);
}

float *any_floats(struct trial *t, size_t count, float scale)
{
    float *x = room(t, count, sizeof *x);

    for (size_t i = 0; i < count; i++)
        x[i] = (float)(2 * random_unit(&t->seed) - 1) * scale;
    return x;
}

struct mat any_mat(struct trial *t, size_t rows, size_t cols, float scale)
{
    size_t stride = cols + any_size(t, 0, 5);

    return (struct mat){any_floats(t, (rows - 1) * stride + cols, scale), rows, cols, stride};
}

struct mat copy_mat(struct trial *t, struct mat m)
{
    struct mat copy = any_mat(t, m.rows, m.cols, 0);

    for (size_t r = 0; r < m.rows; r++)
        memcpy(mat_row(copy, r), mat_row(m, r), m.cols * sizeof(float));
    return copy;
}

struct pass *pass_within(struct trial *t, struct pass_limits limits)
{
    struct error err;
    struct pass *p = pass_create(t->engine, &limits, &err);

    if (!p)
        abort();
    return p;
}

void expect_near(struct trial *t, const char *what, double got, double want, double tolerance)
{
    if (!(fabs(got - want) <= tolerance) && !t->problem[0])
        snprintf(t->problem, sizeof t->problem, "%s is %.9g, not within %g of %.9g", what, got,
                 tolerance, want);
}

void expect_mats_near(struct trial *t, const char *what, struct mat got, struct mat want,
                      double tolerance)
{
    for (size_t r = 0; r < want.rows; r++)
        for (size_t c = 0; c < want.cols; c++)
            expect_near(t, what, mat_row(got, r)[c], mat_row(want, r)[c], tolerance);
}

static bool passes(const struct check *check, const struct kernels *k, struct engine *engine)
{
    for (uint64_t seed = 1; seed <= SHAPES; seed++) {
        struct trial t = {.k = k, .engine = engine, .seed = seed};

        check->run(&t);
        while (t.block_count > 0)
            mem_free(t.blocks[--t.block_count]);
        mem_free(t.blocks);
        if (t.problem[0]) {
            printf("FAILED %s, %s, seed %d: %s\n", k->name, check->name, (int)seed, t.problem);
            return false;
        }
    }
    return true;
}

/* The levels of this CPU; or, built with EMULATED, those that tests/kernels/emulated provides. */
static size_t levels_to_check(const struct kernels *levels[MAX_KERNEL_LEVELS])
{
#ifdef EMULATED
    levels[0] = &kernels_avx_vnni;
    levels[1] = &kernels_avx512;
    levels[2] = &kernels_avx512_vnni;
    levels[3] = &kernels_avx512_zen;
    return 4;
#else
    return kernels_available(levels);
#endif
}

int main(void)
{
    const struct check *const lists[] = {kernel_checks, operation_checks, attention_checks,
                                         recurrent_checks, backward_checks};
    const struct kernels *levels[MAX_KERNEL_LEVELS];
    size_t count = levels_to_check(levels), passed = 0, failed = 0;
    struct error err;
    CLEANUP(engine) struct engine *engine = engine_create(&(struct engine_options){3}, &err);

    if (!engine)
        return 1;
    for (size_t level = 0; level < count; level++) {
        printf("checking %s\n", levels[level]->name);
        engine->kernels = levels[level];
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            for (const struct check *check = lists[i]; check->name; check++)
                ++*(passes(check, levels[level], engine) ? &passed : &failed);
    }
    printf("%zu passed, %zu failed\n", passed, failed);
    return failed > 0;
}
