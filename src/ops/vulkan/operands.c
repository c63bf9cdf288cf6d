/* Where the operands of a pass's next dispatch lie. */
#include "ops/vulkan/recorder.h"

void *recorder_stage(struct pass *p, struct operand *out, size_t rows, size_t words)
{
    struct recorder *r = p->recorder;
    size_t size = rows * words * 4;

    *out = (struct operand){r->inbox.buffer, r->staged, size, words};
    if (r->has_failed ||
        !recorder_fits(p, size, r->inbox.size - r->staged, "one operation's inputs"))
        return NULL;
    r->staged = min_size(r->inbox.size, round_up(r->staged + size, GPU_ALIGNMENT));
    return r->staging.mapped + out->offset;
}

struct operand recorder_scratch(struct pass *p, size_t rows, size_t words)
{
    recorder_fits(p, rows * words * 4, GPU_SCRATCH_SIZE, "scratch");
    return (struct operand){p->recorder->scratch.buffer, 0, rows * words * 4, words};
}

static bool lies_within(const float *data, const void *start, size_t size)
{
    return (uintptr_t)data - (uintptr_t)start < size;
}

bool recorder_holds(const struct pass *p, const float *data)
{
    return lies_within(data, p->mats, p->mats_size);
}

static struct operand view(const struct memory *copy, const void *original, struct mat m)
{
    return (struct operand){copy->buffer, (uintptr_t)m.data - (uintptr_t)original,
                            mat_extent(m) * sizeof(float), m.stride};
}

struct operand recorder_operand(struct pass *p, struct mat m)
{
    struct operand staged = {0};

    if (!m.data || m.rows == 0)
        return staged;
    if (recorder_holds(p, m.data))
        return view(&p->recorder->mats, p->mats, m);
    for (const struct constants *c = p->recorder->constants; c; c = c->next)
        if (lies_within(m.data, c->kept.data, mat_extent(c->kept) * sizeof(float)))
            return view(&c->memory, c->kept.data, m);

    float *room = recorder_stage(p, &staged, m.rows, m.cols);

    if (room)
        cpu_fetch(p, mat_of(room, m.rows, m.cols), m);
    return staged;
}

struct operand recorder_result(struct pass *p, struct mat to)
{
    struct recorder *r = p->recorder;
    struct operand result = {r->results.buffer, r->results_used, to.rows * to.cols * sizeof(float),
                             to.cols};

    if (recorder_fits(p, result.size, GPU_RESULTS_SIZE - r->results_used,
                      "one operation's results")) {
        r->fetches[r->fetch_count].to = to;
        r->fetches[r->fetch_count++].from = (const float *)(r->results.mapped + result.offset);
        r->results_used = round_up(r->results_used + result.size, GPU_ALIGNMENT);
    }
    return result;
}
