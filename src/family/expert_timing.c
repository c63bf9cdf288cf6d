#include "family/expert_timing.h"

#include "family/model.h"
#include "family/sample_pass.h"

#include <math.h>

enum { ROW_TOKENS = 160, MANY_ROWS = 8 };

static double compute_seconds(const struct sample_pass *sample)
{
    struct expert_cache *cache = loader_experts(sample->model->loader);
    double waited = expert_cache_reads(cache).waited_seconds;
    double seconds = sample_pass_seconds(sample, 1);

    return seconds - (expert_cache_reads(cache).waited_seconds - waited);
}

/* Copies of one row choose the same experts, so decoding those costs the same in both passes. */
bool expert_timing_measure(struct expert_timing *out, const struct model *model, uint64_t streamed,
                           struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct sample_pass one, many = {model};

    if (!sample_pass_plan(&one, model, ROW_TOKENS, &arena, err))
        return false;
    many.sequence_count = MANY_ROWS * one.sequence_count;
    many.sequences = arena_alloc(&arena, many.sequence_count, sizeof *many.sequences, err);
    if (!many.sequences)
        return false;
    for (size_t i = 0; i < many.sequence_count; i++)
        many.sequences[i] = one.sequences[i % one.sequence_count];

    size_t rows = model->limits.tokens / one.tokens;

    if (rows < MANY_ROWS)
        return fail(err, ERR_MODEL, "its chat format leaves no room for a short row");

    double of_one = compute_seconds(&one), of_many = compute_seconds(&many);
    double each_more = fmax(of_many - of_one, 0) / (MANY_ROWS - 1);
    struct expert_reads reads = expert_cache_reads(loader_experts(model->loader));
    double rate = reads.disk_seconds > 0 ? (double)reads.bytes / reads.disk_seconds : 0;

    *out = (struct expert_timing){rate, one.tokens, rows, rate > 0 ? (double)streamed / rate : 0,
                                  of_many + each_more * (double)(rows - MANY_ROWS)};
    return model_check_intact(model, err);
}
