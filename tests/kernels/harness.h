/* Checks of the engine that need nothing but libc, so that they also run cross-compiled. */
#pragma once

#include "ops/internal.h"
#include "ops/pass.h"

struct trial {
    const struct kernels *k;
    struct engine *engine; /* three threads, on those kernels */
    void **blocks;
    size_t block_count, block_capacity;
    uint64_t seed;
    char problem[256]; /* the first; empty while all is well */
};

struct check {
    const char *name;
    void (*run)(struct trial *t); /* once, on a random shape */
};

/* Each list ends in {0}. */
extern const struct check kernel_checks[], operation_checks[], attention_checks[],
    recurrent_checks[], backward_checks[];

/* From `least` to `most`, both included. */
size_t any_size(struct trial *t, size_t least, size_t most);

/* Values within +-scale, exactly as many as asked for, so that a sanitizer sees an overrun. */
float *any_floats(struct trial *t, size_t count, float scale);
struct mat any_mat(struct trial *t, size_t rows, size_t cols, float scale);
struct mat copy_mat(struct trial *t, struct mat m);
void *room(struct trial *t, size_t count, size_t size);
struct pass *pass_within(struct trial *t, struct pass_limits limits);

void expect_near(struct trial *t, const char *what, double got, double want, double tolerance);
void expect_mats_near(struct trial *t, const char *what, struct mat got, struct mat want,
                      double tolerance);
