/* What a back end does for each operation of ops.h, scaling.h, convolution.h and delta_rule.h.
 * dispatch.c checks the operands' shapes and calls the table of the pass. */
#pragma once

#include "ops/ops.h"

struct convolution;
struct delta_rule;
struct gpu;

struct backend {
    /* y = f(W x + b), or y += that. */
    void (*linear)(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                   enum activation f, bool accumulate);
    /* Each run of `size` columns by itself. */
    void (*normalize)(struct pass *p, struct mat y, struct mat x, size_t size,
                      const struct norm *w);
    void (*gate)(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f);
    void (*add)(struct pass *p, struct mat y, struct mat x);
    void (*scale)(struct pass *p, struct mat x, float factor);
    void (*gate_heads)(struct pass *p, struct mat x, struct mat gates);
    void (*soft_cap)(struct pass *p, struct mat x, float cap);
    void (*look_up)(struct pass *p, struct mat y, const struct row_source *table,
                    const int32_t *ids);
    void (*gather)(struct pass *p, struct mat y, struct mat x, const uint32_t *rows);
    void (*mean_rows)(struct pass *p, float *out, struct mat x);
    void (*rotary_angles)(struct pass *p, struct mat angles, const struct batch *batch,
                          const float *frequencies);
    void (*rotate)(struct pass *p, struct mat x, size_t head_size, struct mat angles);
    void (*convolve)(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                     const struct convolution *w);
    void (*attend)(struct pass *p, struct mat y, const struct batch *batch,
                   const struct attention *a);
    void (*delta_rule)(struct pass *p, struct mat y, const struct batch *batch,
                       const struct delta_rule *d);
    void (*fetch)(struct pass *p, struct mat y, struct mat x);

    /* Optional: y = f(the first half of W x + b) * the second half, in one step. */
    void (*gated_linear)(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                         enum activation f);

    /* Only a GPU has these; see pass.h. A pass is closed whether or not it opened. */
    bool (*open)(struct pass *p, struct gpu *gpu, struct error *err);
    void (*close)(struct pass *p);
    bool (*send_weights)(struct pass *p, struct linear *const *linears, size_t count,
                         struct error *err);
    void (*keep)(struct pass *p, struct mat constant);
    void (*wait)(struct pass *p);
    bool (*check)(const struct pass *p, struct error *err);
};
