#include "ops/adamw.h"

#include "base/numbers.h"
#include "ops/internal.h"

#include <assert.h>
#include <math.h>

/* A tensor is cut into parts by its size alone, so that its squares are summed in one order. */
enum { MOST_PARTS = 256, SHORTEST_PART = 8192 };

struct adamw_job {
    const struct kernels *k;
    const struct trained_tensor *tensor;
    struct adamw_factors factors;
    float squares[MOST_PARTS];
};

static size_t part_length(const struct trained_tensor *tensor)
{
    return round_up(divide_up(tensor->count + 1, MOST_PARTS), SHORTEST_PART);
}

static size_t part_count(const struct trained_tensor *tensor)
{
    return divide_up(tensor->count, part_length(tensor));
}

static struct trained_tensor part_of(const struct trained_tensor *tensor, size_t part)
{
    size_t length = part_length(tensor), first = part * length;

    return (struct trained_tensor){
        .count = min_size(length, tensor->count - first),
        .values = tensor->values + first,
        .gradient = tensor->gradient + first,
        .mean = tensor->mean + first,
        .variance = tensor->variance + first,
    };
}

static void measure_part(void *context, size_t index, size_t thread)
{
    struct adamw_job *job = context;
    struct trained_tensor part = part_of(job->tensor, index);

    (void)thread;
    job->squares[index] = job->k->measure(part.gradient, part.count).squares;
}

static double gradient_squares(struct engine *engine, const struct trained_tensor *tensor)
{
    struct adamw_job job = {engine->kernels, tensor};
    double squares = 0;

    pool_run(engine->pool, part_count(tensor), measure_part, &job);
    for (size_t i = 0; i < part_count(tensor); i++)
        squares += job.squares[i];
    return squares;
}

static void update_part(void *context, size_t index, size_t thread)
{
    const struct adamw_job *job = context;
    struct trained_tensor part = part_of(job->tensor, index);

    (void)thread;
    job->k->adamw(&part, &job->factors);
}

static void update(struct engine *engine, const struct adamw *s, double clip,
                   const struct trained_tensor *tensor)
{
    double rate = (double)s->rate * tensor->rate_scale;
    struct adamw_job job = {engine->kernels, tensor};

    job.factors = (struct adamw_factors){
        .clip = (float)clip,
        .beta1 = s->beta1,
        .beta2 = s->beta2,
        .epsilon = s->epsilon,
        .shrink = (float)(tensor->decays ? 1 - rate * s->weight_decay : 1),
        .rate = (float)(rate / (1 - pow(s->beta1, (double)s->step))),
        .root_scale = (float)(1 / sqrt(1 - pow(s->beta2, (double)s->step))),
    };
    pool_run(engine->pool, part_count(tensor), update_part, &job);
}

double adamw_step(struct engine *engine, const struct adamw *settings,
                  const struct trained_tensors *groups, size_t group_count)
{
    double squares = 0;

    assert(settings->step > 0);
    for (size_t group = 0; group < group_count; group++)
        for (size_t i = 0; i < groups[group].count; i++)
            squares += gradient_squares(engine, &groups[group].items[i]);

    double norm = sqrt(squares);
    double clip = settings->max_norm > 0 ? fmin(1, settings->max_norm / (norm + 1e-6)) : 1;

    for (size_t group = 0; group < group_count && isfinite(norm); group++)
        for (size_t i = 0; i < groups[group].count; i++)
            update(engine, settings, clip, &groups[group].items[i]);
    return norm;
}
