#include "ops/convolution.h"
#include "ops/delta_rule.h"
#include "ops/internal.h"
#include "ops/scaling.h"

#include <assert.h>

static void begin_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w)
{
    assert(x.cols == w->inputs && y.cols == w->outputs && x.rows == y.rows);
    assert(w->inputs <= p->limits.widest_input);
    if (p->timing)
        p->timing->operations += 2.0 * (double)x.rows * (double)(w->inputs * w->outputs);
}

static void linear(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                   enum activation f, bool accumulate)
{
    begin_linear(p, y, x, w);
    p->backend->linear(p, y, x, w, f, accumulate);
}

void ops_linear(struct pass *p, struct mat y, struct mat x, const struct linear *w)
{
    linear(p, y, x, w, ACT_NONE, false);
}

void ops_linear_act(struct pass *p, struct mat y, struct mat x, const struct linear *w,
                    enum activation f)
{
    linear(p, y, x, w, f, false);
}

void ops_linear_add(struct pass *p, struct mat y, struct mat x, const struct linear *w)
{
    linear(p, y, x, w, ACT_NONE, true);
}

struct mat ops_linear_gated(struct pass *p, struct mat room, struct mat x, const struct linear *w,
                            enum activation f)
{
    struct mat y = mat_cols(room, 0, room.cols / 2);

    begin_linear(p, room, x, w);
    if (p->backend->gated_linear) {
        p->backend->gated_linear(p, y, x, w, f);
    } else {
        p->backend->linear(p, room, x, w, ACT_NONE, false);
        p->backend->gate(p, y, y, mat_cols(room, y.cols, y.cols), f);
    }
    return y;
}

void ops_normalize(struct pass *p, struct mat y, struct mat x, const struct norm *w)
{
    assert(y.rows == x.rows && y.cols == x.cols);
    p->backend->normalize(p, y, x, x.cols, w);
}

void ops_normalize_heads(struct pass *p, struct mat x, size_t head_size, const struct norm *w)
{
    p->backend->normalize(p, x, x, head_size, w);
}

void ops_gate(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f)
{
    assert(y.rows == a.rows && y.rows == b.rows && y.cols == a.cols && y.cols == b.cols);
    p->backend->gate(p, y, a, b, f);
}

void ops_add(struct pass *p, struct mat y, struct mat x)
{
    assert((x.rows == y.rows || x.rows == 1) && x.cols == y.cols);
    p->backend->add(p, y, x);
}

void ops_scale(struct pass *p, struct mat x, float factor)
{
    p->backend->scale(p, x, factor);
}

void ops_gate_heads(struct pass *p, struct mat x, struct mat gates)
{
    p->backend->gate_heads(p, x, gates);
}

void ops_soft_cap(struct pass *p, struct mat x, float cap)
{
    p->backend->soft_cap(p, x, cap);
}

void ops_look_up(struct pass *p, struct mat y, const struct row_source *table, const int32_t *ids)
{
    p->backend->look_up(p, y, table, ids);
}

void ops_gather(struct pass *p, struct mat y, struct mat x, const uint32_t *rows)
{
    p->backend->gather(p, y, x, rows);
}

void ops_mean_rows(struct pass *p, float *out, struct mat x)
{
    p->backend->mean_rows(p, out, x);
}

void ops_rotary_angles(struct pass *p, struct mat angles, const struct batch *batch,
                       const float *frequencies)
{
    p->backend->rotary_angles(p, angles, batch, frequencies);
}

void ops_rotate(struct pass *p, struct mat x, size_t head_size, struct mat angles)
{
    assert(angles.rows >= x.rows && angles.cols <= head_size);
    p->backend->rotate(p, x, head_size, angles);
}

void ops_convolve(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                  const struct convolution *w)
{
    p->backend->convolve(p, y, x, batch, w);
}

void ops_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a)
{
    assert(y.rows == a->q.rows && y.cols == a->q.cols && a->q.cols % a->k.cols == 0);
    assert(a->head_size <= p->limits.head_size && a->scale > 0);
    assert(!a->relative || a->relative->keys.rows <= p->limits.position_buckets);
    assert(!a->relative || !a->relative->bias || !a->query_rows);
    p->backend->attend(p, y, batch, a);
}

void ops_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                    const struct delta_rule *d)
{
    assert(y.rows == d->v.rows && y.cols == d->v.cols && d->key_size <= p->limits.delta_key_size);
    assert(d->b.cols % (d->k.cols / d->key_size) == 0);
    p->backend->delta_rule(p, y, batch, d);
}

void ops_fetch(struct pass *p, struct mat y, struct mat x)
{
    assert(y.rows == x.rows && y.cols == x.cols);
    p->backend->fetch(p, y, x);
}
