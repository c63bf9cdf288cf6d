/* A cache file is named WEIGHTS-PRECISION-LAYOUT.prepared, from two digests. It holds
 * what the linears keep, back to back, and then a checksum for each, seeded by the layout's digest.
 * It is no stored format: a file that does not check out is simply written again. */
#include "weights/prepared.h"

#include "base/arena.h"
#include "base/host.h"
#include "base/log.h"
#include "ops/balance.h"
#include "ops/panels.h"
#include "weights/source.h"

#include <stdlib.h>
#include <xxhash.h>

struct item {
    struct linear *linear;
    size_t offset, size;
    bool ok;
};

struct layout {
    const struct preparation *job;
    struct item *items;
    size_t panels_size, size; /* without the checksums, and with them */
    struct digest digest;
    uint64_t seed;
    char *block; /* what is being built or checked */
};

static void describe_linear(struct sha256 *hash, const struct linear *w)
{
    const struct source *source = w->source.context;
    size_t shape[] = {w->outputs, w->inputs, w->precision, w->streamed};

    sha256_add(hash, shape, sizeof shape);
    for (size_t i = 0; i < SOURCE_PARTS && source->parts[i].tensor; i++) {
        const struct source_part *part = &source->parts[i];
        size_t view[] = {part->rows, part->first, part->row_step, part->value_step,
                         part->paired_head};

        sha256_add_field(hash, str_of(part->tensor->name));
        sha256_add(hash, view, sizeof view);
    }
}

static bool lay_out(struct layout *layout, struct error *err)
{
    const struct preparation *job = layout->job;
    struct sha256 hash = sha256_begin();
    int version = LAYOUT_VERSION;

    sha256_add(&hash, &version, sizeof version);
    sha256_add_field(&hash, str_of(job->identity->hex));
    sha256_add_field(&hash, str_of(engine_kernels_name(job->engine)));
    if (job->balancing)
        sha256_add_field(&hash, str_of(job->balancing->input.hex));
    for (size_t i = 0; i < job->count; i++) {
        struct linear *w = job->linears[i];

        layout->items[i] = (struct item){w, layout->panels_size, linear_size(job->engine, w)};
        layout->panels_size += layout->items[i].size;
        describe_linear(&hash, w);
    }
    layout->size = layout->panels_size + job->count * sizeof(uint64_t);
    if (!sha256_end(&hash, &layout->digest, err))
        return false;
    layout->seed = XXH3_64bits(layout->digest.hex, sizeof layout->digest.hex);
    return true;
}

static uint64_t *stored_checksum(const struct layout *layout, size_t i)
{
    return (uint64_t *)(layout->block + layout->panels_size) + i;
}

static uint64_t checksum(const struct layout *layout, size_t i)
{
    const struct item *item = &layout->items[i];

    return XXH3_64bits_withSeed(layout->block + item->offset, item->size, layout->seed + i);
}

static void check_item(void *context, size_t i)
{
    const struct layout *layout = context;

    layout->items[i].ok = checksum(layout, i) == *stored_checksum(layout, i);
}

static void build_item(void *context, size_t i)
{
    const struct layout *layout = context;
    struct item *item = &layout->items[i];
    struct error ignored;

    item->ok =
        linear_prepare(layout->job->engine, item->linear, layout->block + item->offset, &ignored);
    *stored_checksum(layout, i) = checksum(layout, i);
    source_release(item->linear->source.context);
}

static bool all_items(struct layout *layout, const void *block, void (*work)(void *, size_t))
{
    layout->block = (char *)block;
    engine_share(layout->job->engine, layout->job->count, work, layout);
    for (size_t i = 0; i < layout->job->count; i++)
        if (!layout->items[i].ok)
            return false;
    return true;
}

static bool map_cached(struct prepared *prepared, struct layout *layout, const char *path)
{
    struct error ignored;

    if (!file_map(path, &prepared->file, &ignored))
        return false;
    if (prepared->file.size == layout->size) {
        host_pages_prefer_huge(prepared->file.data, prepared->file.size);
        if (all_items(layout, prepared->file.data, check_item))
            return true;
    }
    log_warning("%s is damaged; preparing the weights again", path);
    mapping_cleanup(&prepared->file);
    return false;
}

static bool measure_inputs(const struct preparation *job, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < job->count; i++) {
        struct linear *w = job->linears[i];

        w->census =
            arena_alloc(arena, 1, sizeof *w->census + w->inputs * sizeof(struct moments), err);
        if (!w->census)
            return false;
    }
    return job->balancing->run(job->balancing->context, err);
}

static bool build(struct prepared *prepared, struct layout *layout, struct error *err)
{
    const struct preparation *job = layout->job;
    CLEANUP(arena) struct arena censuses = {0};

    prepared->size = layout->size;
    prepared->pages = host_pages_alloc(layout->size, err);

    bool ok = prepared->pages && (!job->balancing || measure_inputs(job, &censuses, err));

    if (ok && !all_items(layout, prepared->pages, build_item))
        ok = fail(err, ERR_MEMORY, "out of memory while preparing the weights");
    for (size_t i = 0; i < job->count; i++)
        job->linears[i]->census = NULL;
    return ok;
}

/* Once the file is there it replaces our own pages, so that the first replica shares too. */
static void save(struct prepared *prepared, struct layout *layout, const char *path)
{
    struct error problem;

    if (!folder_create(layout->job->cache_dir, &problem) ||
        !file_write(path, (struct str){prepared->pages, layout->size}, &problem)) {
        log_warning("prepared weights are not kept, so the next start is no quicker: %s",
                    problem.message);
        return;
    }
    if (file_map(path, &prepared->file, &problem) && prepared->file.size == layout->size) {
        host_pages_free(TAKE(prepared->pages), prepared->size);
        host_pages_prefer_huge(prepared->file.data, prepared->file.size);
        layout->block = (char *)prepared->file.data;
    }
}

bool prepared_open(struct prepared *prepared, const struct preparation *job, struct error *err)
{
    CLEANUP(mem) struct item *items = mem_alloc(job->count, sizeof *items, err);
    CLEANUP(mem) char *path = NULL;
    struct layout layout = {job, items};

    if (!items || !lay_out(&layout, err))
        return false;
    if (job->cache_dir) {
        path = mem_printf(err, "%s/%s-%s-%.16s.prepared", job->cache_dir, job->identity->hex,
                          precision_names[job->precision], layout.digest.hex);
        if (!path)
            return false;
    }
    if (!path || !map_cached(prepared, &layout, path)) {
        if (!build(prepared, &layout, err))
            return false;
        if (path)
            save(prepared, &layout, path);
    }
    for (size_t i = 0; i < job->count; i++)
        linear_attach(items[i].linear, layout.block + items[i].offset);
    return true;
}

void prepared_cleanup(struct prepared *prepared)
{
    mapping_cleanup(&prepared->file);
    host_pages_free(TAKE(prepared->pages), prepared->size);
}
