/* The operations that take each row by itself. */
#include "base/numbers.h"
#include "ops/internal.h"

#include <math.h>

/* Fewer values than this are not worth handing to another thread. */
enum { CHUNK_VALUES = 4096 };

struct chunks {
    size_t rows, rows_each;
    row_work *work;
    const void *context;
};

static void run_chunk(void *context, size_t chunk, size_t thread)
{
    const struct chunks *c = context;
    size_t end = min_size(c->rows, (chunk + 1) * c->rows_each);

    for (size_t row = chunk * c->rows_each; row < end; row++)
        c->work(c->context, row, thread);
}

void for_each_row(struct pass *p, enum operation operation, struct mat shape, row_work *work,
                  const void *context)
{
    struct chunks c = {shape.rows, divide_up(CHUNK_VALUES, max_size(shape.cols, 1)), work, context};

    run_operation(p, operation, divide_up(c.rows, c.rows_each), run_chunk, &c);
}

struct operands {
    const struct kernels *k;
    struct mat y, a, b;
    size_t head_size;
    const struct norm *norm;
    enum activation f;
};

static void normalize_row(const void *context, size_t row, size_t thread)
{
    const struct operands *o = context;

    (void)thread;
    for (size_t c = 0; c < o->y.cols; c += o->head_size)
        o->k->normalize(mat_row(o->y, row) + c, mat_row(o->a, row) + c, o->head_size, o->norm);
}

void cpu_normalize(struct pass *p, struct mat y, struct mat x, size_t size, const struct norm *w)
{
    for_each_row(p, OPERATION_NORMS, y, normalize_row,
                 &(struct operands){p->kernels, y, x, .head_size = size, .norm = w});
}

static void gate_row(const void *context, size_t row, size_t thread)
{
    const struct operands *o = context;

    (void)thread;
    o->k->gate(mat_row(o->y, row), mat_row(o->a, row), mat_row(o->b, row), o->y.cols, o->f);
}

void cpu_gate(struct pass *p, struct mat y, struct mat a, struct mat b, enum activation f)
{
    for_each_row(p, OPERATION_ELEMENTWISE, y, gate_row,
                 &(struct operands){p->kernels, y, a, b, .f = f});
}

static void add_row(const void *context, size_t row, size_t thread)
{
    const struct operands *o = context;

    (void)thread;
    o->k->add(mat_row(o->y, row), mat_row(o->a, o->a.rows == 1 ? 0 : row), o->y.cols);
}

void cpu_add(struct pass *p, struct mat y, struct mat x)
{
    for_each_row(p, OPERATION_ELEMENTWISE, y, add_row, &(struct operands){p->kernels, y, x});
}

struct row_lookup {
    struct mat y;
    const struct row_source *table;
    const int32_t *ids;
};

static void look_up_row(const void *context, size_t row, size_t thread)
{
    const struct row_lookup *l = context;

    (void)thread;
    l->table->decode(l->table->context, (size_t)l->ids[row], mat_row(l->y, row));
}

void cpu_look_up(struct pass *p, struct mat y, const struct row_source *table, const int32_t *ids)
{
    for_each_row(p, OPERATION_ELEMENTWISE, y, look_up_row, &(struct row_lookup){y, table, ids});
}

void cpu_gather(struct pass *p, struct mat y, struct mat x, const uint32_t *rows)
{
    (void)p;
    for (size_t i = 0; i < y.rows; i++)
        memmove(mat_row(y, i), mat_row(x, rows[i]), y.cols * sizeof *y.data);
}

void cpu_mean_rows(struct pass *p, float *out, struct mat x)
{
    (void)p;
    mat_mean_rows(out, x);
}

void cpu_fetch(struct pass *p, struct mat y, struct mat x)
{
    (void)p;
    for (size_t i = 0; y.data != x.data && i < y.rows; i++)
        memcpy(mat_row(y, i), mat_row(x, i), y.cols * sizeof *y.data);
}

float ops_log_sum_exp(struct pass *p, const float *x, size_t count)
{
    return p->kernels->log_sum_exp(x, count);
}

struct rotary {
    struct mat angles;
    const struct batch *batch;
    const float *frequencies;
};

static void span_angles(void *context, size_t index, size_t thread)
{
    const struct rotary *r = context;
    const struct span *span = &r->batch->spans[index];
    size_t pairs = r->angles.cols / 2;

    (void)thread;
    for (size_t t = 0; t < span->length; t++) {
        float *row = mat_row(r->angles, span->first + t);

        for (size_t i = 0; i < pairs; i++) {
            float angle = (float)(span->position + t) * r->frequencies[i];

            row[i] = cosf(angle);
            row[pairs + i] = sinf(angle);
        }
    }
}

void cpu_rotary_angles(struct pass *p, struct mat angles, const struct batch *batch,
                       const float *frequencies)
{
    run_operation(p, OPERATION_ELEMENTWISE, batch->span_count, span_angles,
                  &(struct rotary){angles, batch, frequencies});
}

static void rotate_row(const void *context, size_t row, size_t thread)
{
    const struct operands *o = context;

    (void)thread;
    for (size_t c = 0; c < o->y.cols; c += o->head_size)
        o->k->rotate(mat_row(o->y, row) + c, mat_row(o->a, row), o->a.cols / 2);
}

void cpu_rotate(struct pass *p, struct mat x, size_t head_size, struct mat angles)
{
    for_each_row(p, OPERATION_ELEMENTWISE, x, rotate_row,
                 &(struct operands){p->kernels, x, angles, .head_size = head_size});
}
