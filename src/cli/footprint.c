#include "cli/footprint.h"

#include "base/host.h"
#include "base/numbers.h"
#include "hub/inventory.h"
#include "hub/places.h"

#include <stdio.h>

/* The part of a checkpoint that is mapped at any moment while its weights are prepared. */
enum { PREPARING_BYTES = 10000000 };

const char *const fit_level_names[] = {"good", "tight", "needs memory", "needs disk"};

static uint64_t pass_bytes(const struct pass_limits *limits, size_t tokens)
{
    return sizeof(float) *
           (tokens * limits->floats_per_token + limits->other_floats * tokens / limits->tokens);
}

static bool find_prepared(struct footprint *f, const char *path,
                          const struct model_options *options, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct listing files = {0};
    char word[16];

    if (!hub_prepared_files(path, options->cache_dir, &files, &arena, err))
        return false;
    snprintf(word, sizeof word, "-%s-", precision_names[options->precision]);
    for (size_t i = 0; i < files.count; i++)
        f->is_prepared |= strstr(strrchr(files.files[i].path, '/'), word) &&
                          str_ends_with(str_of(files.files[i].path), STR(".prepared"));
    return true;
}

struct model *footprint_inspect(struct footprint *out, const char *path,
                                const struct model_options *options, struct error *err)
{
    host_heap_keep_little(); /* as the daemon does */

    uint64_t before = host_resident();
    CLEANUP(model) struct model *model = model_inspect(path, options, err);

    host_heap_trim();

    uint64_t after = host_resident();

    if (!model)
        return NULL;

    /* What a family sets aside is filled as it warms up, or else as requests come. */
    struct loader_totals totals = loader_totals(model->loader);
    uint64_t filled = model->family->warm ? totals.other_bytes : 0;

    *out = (struct footprint){
        .prepared = totals.prepared_bytes,
        .streamed = totals.streamed_bytes,
        .growth = totals.other_bytes - filled,
        .other = (after > before ? after - before : 0) + filled,
        .short_pass = pass_bytes(&model->limits, SHORT_PASS_TOKENS),
        .longest_pass = pass_bytes(&model->limits, model->limits.tokens),
    };
    if (options->cache_dir && out->prepared > 0 && !find_prepared(out, path, options, err))
        return NULL;
    if (out->prepared > 0 && !out->is_prepared)
        out->streamed += PREPARING_BYTES;
    return TAKE(model);
}

struct footprint footprint_guess(const struct catalogue_entry *entry, enum precision precision,
                                 bool is_here)
{
    static const unsigned value_bytes[] = {
        [PRECISION_F32] = 4, [PRECISION_INT16] = 2, [PRECISION_INT8] = 1};
    uint64_t weights = entry->parameters * value_bytes[precision];

    return (struct footprint){
        .prepared = weights,
        .other = 50000000,
        .longest_pass = weights / 4,
        .download = is_here ? 0 : entry->bytes,
    };
}

void footprint_add(struct footprint *total, const struct footprint *part)
{
    *(part->is_prepared ? &total->streamed : &total->prepared) += part->prepared;
    total->streamed += part->streamed;
    total->growth += part->growth;
    total->other += part->other;
    total->short_pass += part->short_pass;
    total->longest_pass += part->longest_pass;
    total->download += part->download;
}

uint64_t footprint_usual(const struct footprint *f)
{
    return f->prepared + f->streamed + f->other + f->short_pass;
}

uint64_t footprint_most(const struct footprint *f)
{
    return f->prepared + f->streamed + f->other + f->longest_pass + f->growth;
}

uint64_t footprint_fixed(const struct footprint *f)
{
    return (f->is_prepared ? 0 : f->prepared) + f->other + f->short_pass;
}

struct headroom headroom_now(const char *models_dir)
{
    /* The kernel counts the weights that we have already mapped as available. */
    uint64_t total = host_memory_total(), ours = min_size(host_resident(), total);

    return (struct headroom){min_size(host_memory_available(), total - ours),
                             models_dir ? disk_free(models_dir) : UINT64_MAX};
}

enum fit_level footprint_fit(const struct footprint *f, struct headroom room)
{
    if (footprint_usual(f) > room.memory)
        return FITS_NEEDS_MEMORY;
    if (f->download > room.disk)
        return FITS_NEEDS_DISK;
    return footprint_most(f) > room.memory / 10 * 9 ? FITS_TIGHT : FITS_GOOD;
}
