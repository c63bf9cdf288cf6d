#include "roster/footprint.h"

#include "base/host.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/size_text.h"
#include "hub/inventory.h"
#include "hub/places.h"
#include "ops/gpu.h"

#include <stdio.h>

/* The part of a checkpoint that is mapped at any moment while its weights are prepared. */
enum { PREPARING_BYTES = 10000000 };

const char *const footprint_level_names[] = {"good", "tight", "needs memory", "needs disk"};

static uint64_t pass_bytes(const struct pass_limits *limits, size_t tokens)
{
    return sizeof(float) *
           (tokens * limits->floats_per_token + limits->other_floats * tokens / limits->tokens);
}

/* Experts that all fit stay in the mapped file, which the system can page. A cache cannot be paged,
 * so it leaves half of the memory to others. */
static uint64_t default_expert_budget(const struct footprint *rest, struct expert_plan experts,
                                      uint64_t promised)
{
    uint64_t room = footprint_headroom(NULL).memory / 10 * 9;
    uint64_t left = room - min_size(promised + footprint_most(rest), room);

    return experts.total <= left ? experts.total : max_size(left / 2, experts.least_budget);
}

static void count_experts(struct footprint *f)
{
    f->streamed += f->experts.streamed > 0 ? 0 : f->experts.total;
    f->other += f->experts.memory;
}

static void add_experts(struct footprint *f, const struct expert_cache *cache, uint64_t budget,
                        uint64_t promised)
{
    f->expert_budget =
        budget ? budget : default_expert_budget(f, expert_cache_plan(cache, 0), promised);
    f->experts = expert_cache_plan(cache, f->expert_budget);
    count_experts(f);
}

static void guess_experts(struct footprint *f, uint64_t total, uint64_t budget, uint64_t promised)
{
    f->experts = (struct expert_plan){.total = total};
    f->expert_budget = budget ? budget : default_expert_budget(f, f->experts, promised);
    if (f->expert_budget < total) {
        f->experts.memory = f->expert_budget;
        f->experts.streamed = total - f->expert_budget;
    }
    count_experts(f);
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

/* An auto model's second set of weights. What is read where it lies is mapped only once. */
static bool add_int8(struct footprint *f, const char *path, const struct model_options *options,
                     struct error *err)
{
    struct model_options as_int8 = model_options_int8(options);
    struct footprint int8;
    CLEANUP(model) struct model *model = footprint_inspect(&int8, path, &as_int8, 0, err);

    if (!model)
        return false;
    f->is_prepared &= int8.is_prepared;
    int8.is_prepared = false;
    int8.streamed = 0;
    footprint_add(f, &int8);
    return true;
}

struct model *footprint_inspect(struct footprint *out, const char *path,
                                const struct model_options *options, uint64_t promised,
                                struct error *err)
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
    uint64_t filled = model->family->warm ? totals.other_bytes - totals.cache_bytes : 0;

    *out = (struct footprint){
        .prepared = totals.prepared_bytes,
        .streamed = totals.streamed_bytes,
        .growth = totals.other_bytes - filled,
        .other = (after > before ? after - before : 0) + filled,
        .short_pass = pass_bytes(&model->limits, SHORT_PASS_TOKENS),
        .longest_pass = pass_bytes(&model->limits, model->limits.tokens),
    };
    if (options->gpu) {
        out->on_gpu = totals.gpu_bytes + filled + pass_gpu_size(&model->limits);
        out->short_pass = out->longest_pass = gpu_inbox_size(&model->limits) + GPU_RESULTS_SIZE;
    }
    if (options->cache_dir && out->prepared > 0 && !find_prepared(out, path, options, err))
        return NULL;
    if (out->prepared > 0 && !out->is_prepared)
        out->streamed += PREPARING_BYTES;
    if (model->traits.has_experts)
        add_experts(out, loader_experts(model->loader), options->expert_budget, promised);
    else if (options->is_auto && !add_int8(out, path, options, err))
        return NULL;
    return TAKE(model);
}

struct footprint footprint_guess(const struct catalogue_entry *entry,
                                 const struct model_options *options, uint64_t promised,
                                 bool is_here)
{
    uint64_t dense = entry->parameters - entry->expert_parameters;
    bool has_int8 = options->is_auto && entry->expert_parameters == 0;
    uint64_t weights = dense * (precisions[options->precision].weight_bytes +
                                (has_int8 ? precisions[PRECISION_INT8].weight_bytes : 0));
    struct footprint f = {
        .prepared = weights,
        .other = 50000000,
        .longest_pass = weights / 4,
        .download = is_here ? 0 : entry->bytes,
    };

    if (options->gpu) {
        f.on_gpu = f.prepared + f.longest_pass;
        f.prepared = f.longest_pass = 0;
    }
    if (entry->expert_parameters > 0)
        guess_experts(&f, entry->bytes - 2 * dense, options->expert_budget, promised);
    return f;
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

struct headroom footprint_headroom(const char *models_dir)
{
    /* The kernel counts the weights that we have already mapped as available. */
    uint64_t total = host_memory_total(), ours = min_size(host_resident(), total);

    return (struct headroom){min_size(host_memory_available(), total - ours),
                             models_dir ? places_disk_free(models_dir) : UINT64_MAX};
}

enum footprint_level footprint_level(const struct footprint *f, struct headroom room)
{
    if (footprint_usual(f) > room.memory)
        return FITS_NEEDS_MEMORY;
    if (f->download > room.disk)
        return FITS_NEEDS_DISK;
    return footprint_most(f) > room.memory / 10 * 9 ? FITS_TIGHT : FITS_GOOD;
}

void footprint_describe_shortage(struct buffer *out, const struct footprint *f,
                                 enum precision precision, struct headroom room)
{
    struct size_text available = size_text(room.memory);

    if (footprint_fixed(f) > room.memory)
        buffer_printf(
            out, "it needs %s of memory to load, and %s is available; free some, or use %s",
            size_text(footprint_fixed(f)).text, available.text,
            f->experts.memory > footprint_fixed(f) - room.memory ? "a smaller --expert-cache-mb"
            : precision == PRECISION_INT8 || f->prepared == 0
                ? "a smaller model"
                : "--precision int8 or a smaller model");
    else if (footprint_usual(f) > room.memory)
        buffer_printf(
            out,
            "it takes %s of memory and %s is available, so its weights will be paged from "
            "disk, which is slow",
            size_text(footprint_usual(f)).text, available.text);
    else if (footprint_most(f) > room.memory)
        buffer_printf(out, "under load it can take %s of memory, and %s is available",
                      size_text(footprint_most(f)).text, available.text);
}

/* So that most starts do not read the tokenizer twice. Preparing at most doubles a file. */
static bool plainly_fits(const char *path, uint64_t promised, struct headroom room)
{
    struct error reported_later;
    CLEANUP(checkpoint) struct checkpoint *checkpoint = checkpoint_open(path, &reported_later);

    return !checkpoint ||
           promised + 4 * (uint64_t)checkpoint_size(checkpoint) + (1 << 30) < room.memory;
}

bool footprint_settle(struct model_options *options, const char *name, const char *path,
                      uint64_t promised, bool checks, struct error *err)
{
    CLEANUP(buffer) struct buffer shortage = {0};
    struct headroom room = footprint_headroom(NULL);
    struct footprint footprint;

    if (plainly_fits(path, promised, room))
        return true;

    CLEANUP(model)
    struct model *model = footprint_inspect(&footprint, path, options, promised, err);
    if (!model)
        return false;
    if (!checks && !model->traits.has_experts)
        return true;
    options->expert_budget = footprint.expert_budget;
    footprint_describe_shortage(&shortage, &footprint, options->precision, room);
    if (!buffer_check(&shortage, err))
        return false;
    if (footprint_fixed(&footprint) > room.memory)
        return fail(err, ERR_MODEL, "%s", shortage.data);
    if (shortage.data)
        log_warning("%s: %s", name, shortage.data);
    if (footprint.experts.streamed > 0)
        log_info("%s: %s of its experts will be read from disk in each pass", name,
                 size_text(footprint.experts.streamed).text);
    return true;
}
