#include "ops/vulkan/weights.h"

#include <math.h>

/* Weights share allocations, of which a device allows only a few thousand. */
enum { BLOCK_SIZE = 256 << 20 };

static struct constants *add_constants(struct recorder *r, size_t size, struct error *err)
{
    struct constants *c = mem_alloc(1, sizeof *c, err);

    if (!c)
        return NULL;
    c->next = r->constants;
    r->constants = c;
    return memory_allocate(&c->memory, r->device, size, ON_DEVICE, err) ? c : NULL;
}

/* To the nearest, ties to even. The value is within f16's range, or else not finite. */
static uint16_t half_of(float value)
{
    uint32_t bits = float_bits(fabsf(value)), sign = float_bits(value) >> 16 & 0x8000;

    if (!isfinite(value))
        return 0x7e00;
    if (fabsf(value) < 0x1p-14f) /* the sum's last place is a subnormal's */
        return (uint16_t)(sign | (float_bits(fabsf(value) + 0.5f) - float_bits(0.5f)));
    return (uint16_t)(sign | (bits - ((127u - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
}

/* Gives what undoes the scale. */
static float narrow_row(uint16_t *out, const float *row, size_t count)
{
    float peak = 0;
    int exponent;

    for (size_t i = 0; i < count; i++)
        peak = fabsf(row[i]) > peak && isfinite(row[i]) ? fabsf(row[i]) : peak;
    frexpf(fmaxf(peak, 0x1p-50f), &exponent);

    float scale = ldexpf(1, 15 - exponent);

    for (size_t i = 0; i < count; i++)
        out[i] = half_of(row[i] * scale);
    return 1 / scale;
}

struct sent_rows {
    const struct pass *p;
    const struct linear *w;
    size_t first;
    char *rows;
    float *terms;
};

static void prepare_row(void *context, size_t index, size_t thread)
{
    const struct sent_rows *job = context;
    const struct linear *w = job->w;
    size_t size = gpu_row_size(w->inputs, w->precision);
    void *out = memset(job->rows + index * size, 0, size);
    float *decoded = w->precision == PRECISION_F32 ? out : thread_scratch(job->p, thread);

    w->source.decode(w->source.context, job->first + index, decoded);
    job->terms[2 * index] = decoded == out ? 1 : narrow_row(out, decoded, w->inputs);
    job->terms[2 * index + 1] = w->bias ? w->bias[job->first + index] : 0;
}

static bool send_linear(struct pass *p, const struct linear *w, struct error *err)
{
    const struct gpu_linear *to = w->on_gpu;
    size_t words = to->rows.stride, at_once = recorder_rows_at_once(words * 4);
    CLEANUP(mem) float *terms = mem_alloc(2 * w->outputs, sizeof *terms, err);
    struct operand staged;
    void *room;

    if (!terms)
        return false;
    for (size_t first = 0; first < w->outputs; first += at_once) {
        size_t count = min_size(at_once, w->outputs - first);

        if (!(room = recorder_stage(p, &staged, count, words)))
            return recorder_check(p, err);
        pool_run(p->engine->pool, count, prepare_row,
                 &(struct sent_rows){p, w, first, room, terms + 2 * first});
        recorder_copy(p, to->rows.buffer, to->rows.offset + first * words * 4, staged);
    }
    recorder_copy(p, to->terms.buffer, to->terms.offset,
                  recorder_operand(p, mat_of(terms, 1, 2 * w->outputs)));
    if (w->source.release) /* or the whole file would become resident */
        w->source.release(w->source.context);
    return recorder_check(p, err);
}

static struct operand take(struct constants *block, size_t rows, size_t words)
{
    struct operand taken = {block->memory.buffer, block->used, rows * words * 4, words};

    block->used += round_up(taken.size, GPU_ALIGNMENT);
    return taken;
}

/* Of the first linear, and of as many after it as fit in a block. */
static size_t block_size(struct linear *const *linears, size_t count)
{
    size_t size = gpu_linear_size(linears[0]);

    for (size_t i = 1; i < count && size + gpu_linear_size(linears[i]) <= BLOCK_SIZE; i++)
        size += gpu_linear_size(linears[i]);
    return size;
}

bool vulkan_send_weights(struct pass *p, struct linear *const *linears, size_t count,
                         struct error *err)
{
    struct recorder *r = p->recorder;
    struct constants *block = NULL;
    size_t total = 0;

    assert(!r->linears);
    for (size_t i = 0; i < count; i++)
        total += gpu_linear_size(linears[i]);
    if (!memory_check_room(r->device, total, err) ||
        !(r->linears = mem_alloc(count, sizeof *r->linears, err)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct linear *w = linears[i];

        if ((!block || block->used == block->memory.size) &&
            !(block = add_constants(r, block_size(linears + i, count - i), err)))
            return false;
        r->linears[i].rows = take(block, w->outputs, gpu_row_size(w->inputs, w->precision) / 4);
        r->linears[i].terms = take(block, w->outputs, 2);
        w->on_gpu = &r->linears[i];
        if (!send_linear(p, w, err))
            return false;
    }
    recorder_wait(p);
    return recorder_check(p, err);
}

void vulkan_keep(struct pass *p, struct mat constant)
{
    size_t count = mat_extent(constant), at_once = recorder_rows_at_once(sizeof(float));
    struct error problem;
    struct constants *copy = add_constants(p->recorder, count * sizeof(float), &problem);

    if (!copy) {
        recorder_fail(p, &problem);
        return;
    }
    for (size_t first = 0; first < count; first += at_once) {
        struct mat part = mat_of(constant.data + first, 1, min_size(at_once, count - first));

        recorder_copy(p, copy->memory.buffer, first * sizeof(float), recorder_operand(p, part));
    }
    copy->kept = constant;
}
