/* The operations that nets are written in. Outputs come first. None allocates or fails, and a
 * row's result depends neither on its neighbours nor on the number of threads.
 *
 * A pass's mats may lie on a GPU, so only operations touch their values: ops_fetch() brings them to
 * the host. An output is a pass's mat. An input may also be in the host's memory, which is read
 * before the operation returns. */
#pragma once

#include "base/mem.h"
#include "ops/mat.h"
#include "ops/precision.h"
#include "ops/spans.h"

struct engine;
struct pass;

enum activation { ACT_NONE, ACT_RELU, ACT_GELU, ACT_GELU_TANH, ACT_SILU, ACT_SIGMOID };

/* Rows of weights in some stored form, which can be decoded from any thread. */
struct row_source {
    void (*decode)(const void *context, size_t row, float *out);
    const void *context;
    void (*release)(const void *context); /* optional: they will not be needed for a while */
};

/* y = W x + b, with W as [outputs, inputs]. weights/loader.h fills it in. */
struct linear {
    size_t outputs, inputs;
    enum precision precision;
    const float *bias;        /* [outputs], or NULL */
    bool in_runs;             /* only in int16: finer, and a little slower (kernels.h) */
    bool streamed;            /* W is too large to keep a second time */
    const void *panels;       /* W in the kernels' layout; NULL to prepare it on each use */
    struct row_source source; /* W as stored */

    /* See balance.h. Without a balance, an int8 linear computes in int16. */
    const void *balance;
    struct input_stats *input_stats; /* counts its inputs in a rehearsal; or NULL */

    const struct gpu_linear *on_gpu; /* in place of panels, from pass_send_weights() */
};

/* y = W x + b; y = f(W x + b); y += W x + b. y and x must not overlap. */
void ops_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w);
void ops_linear_act(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                    enum activation f);
void ops_linear_add(struct pass *p, struct mat y, struct mat x, const struct linear *w);

/* Gives f(u) * g, where (u, g) = W x + b. It lies in `room`, which has the shape of both. */
struct mat ops_linear_gated(struct pass *p, struct mat room, struct mat x, const struct linear *w,
                            enum activation f);

struct norm {
    const float *gain;
    const float *bias; /* or NULL */
    float epsilon;
    bool rms; /* RMSNorm, which leaves the mean in; else LayerNorm */
};

/* In the operations from here to ops_attend(), y may be one of the inputs. */
void ops_normalize(struct pass *p, struct mat y, struct mat x, const struct norm *w);

/* Normalises each run of `head_size` columns by itself, in place. */
void ops_normalize_heads(struct pass *p, struct mat x, size_t head_size, const struct norm *w);

/* y = f(a) * b, element by element. */
void ops_gate(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f);

/* y += x. An x of one row is added to every row. */
void ops_add(struct pass *p, struct mat y, struct mat x);

/* y[i] = table[ids[i]] */
void ops_look_up(struct pass *p, struct mat y, const struct row_source *table, const int32_t *ids);

/* y[i] = x[rows[i]]. With ascending, distinct rows, y may be the top of x. */
void ops_gather(struct pass *p, struct mat y, struct mat x, const uint32_t *rows);

/* out = the mean of x's rows. `out` is a row of a pass's mat, or else as ops_fetch()'s y. */
void ops_mean_rows(struct pass *p, float *out, struct mat x);

/* y = x as it is now. y is in the host's memory, or is x, and can be read after pass_wait(). */
void ops_fetch(struct pass *p, struct mat y, struct mat x);

/* log(sum(exp(x))), of values that were fetched. */
float ops_log_sum_exp(struct pass *p, const float *x, size_t count);

/* Rotary positions. The cosines and sines of a pass's rows are computed once, into `angles`
 * [tokens, 2 * pairs], from `frequencies` [pairs]. ops_rotate() then turns (x[i], x[i + pairs]) of
 * each head, in place. */
void ops_rotary_angles(struct pass *p, struct mat angles, const struct batch *batch,
                       const float *frequencies);
void ops_rotate(struct pass *p, struct mat x, size_t head_size, struct mat angles);

/* Terms of a score that depend on the distance from the key to the query. */
struct relative {
    /* The bucket of distance (query - key) is buckets[reach + distance], clamped to +-reach. It
     * must not decrease with the distance where `keys` is used. */
    const uint16_t *buckets;
    size_t reach;
    const float *bias;        /* T5: [buckets, heads], after scaling; not with query_rows */
    struct mat keys, queries; /* DeBERTa: [buckets, heads * head_size], before scaling; or {0} */
    struct mat d_keys, d_queries; /* their gradients, in a backward pass */
};

struct attention {
    struct mat q;    /* [queries, heads * head_size] */
    struct mat k, v; /* [tokens, kv_heads * head_size]; fewer heads than q's are shared */
    size_t head_size;
    float scale;
    /* The row that each query stands at, ascending, repeats allowed. NULL: one query per row. */
    const uint32_t *query_rows;
    bool causal;   /* a query sees its span's ancestors and its span up to itself */
    size_t window; /* a query sees keys at distances below this; 0: all */
    const struct relative *relative;
    /* Any but f32 lets the products be in int16; no span may then have a parent. Decoders stay in
     * f32, as some have scores in the thousands that differ by a few. */
    enum precision precision;
    const float *sinks; /* [heads] or NULL: a logit that joins each softmax and has no value */
};

/* y = softmax(q k' * scale) v within each span. y has q's shape and overlaps no input. */
void ops_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a);
