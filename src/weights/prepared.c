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

struct prepared_item {
    struct linear *linear;
    size_t offset, size;
    bool ok;
};

/* A job, and the block that is being built or checked for it. */
struct block_work {
    const struct preparation *job;
    struct prepared_block *block;
};

static void describe_linear(struct sha256 *hash, const struct linear *w)
{
    const struct source *source = w->source.context;
    size_t shape[] = {w->outputs, w->inputs, w->precision, w->in_runs, w->streamed};

    sha256_add(hash, shape, sizeof shape);
    for (size_t i = 0; i < SOURCE_PARTS && source->parts[i].tensor; i++) {
        const struct source_part *part = &source->parts[i];
        size_t view[] = {part->rows, part->first, part->row_step, part->value_step,
                         part->row_order != NULL};

        sha256_add_field(hash, str_of(part->tensor->name));
        sha256_add(hash, view, sizeof view);
        if (part->row_order)
            sha256_add(hash, part->row_order, part->rows * sizeof *part->row_order);
    }
}

static bool lay_out(struct prepared_block *block, const struct preparation *job,
                    struct digest *layout, struct error *err)
{
    block->items = mem_alloc(job->count, sizeof *block->items, err);
    if (!block->items)
        return false;

    struct sha256 hash = sha256_begin();
    int version = LAYOUT_VERSION;

    sha256_add(&hash, &version, sizeof version);
    sha256_add_field(&hash, str_of(job->identity->hex));
    sha256_add_field(&hash, str_of(engine_kernels_name(job->engine)));
    if (job->balancing)
        sha256_add_field(&hash, str_of(job->balancing->input.hex));
    for (size_t i = 0; i < job->count; i++) {
        struct linear *w = job->linears[i];

        block->items[i] =
            (struct prepared_item){w, block->panels_size, linear_size(job->engine, w)};
        block->panels_size += block->items[i].size;
        describe_linear(&hash, w);
    }
    block->count = job->count;
    block->size = block->panels_size + job->count * sizeof(uint64_t);
    if (!sha256_end(&hash, layout, err))
        return false;
    block->seed = XXH3_64bits(layout->hex, sizeof layout->hex);
    return true;
}

static uint64_t *stored_checksum(const struct prepared_block *block, size_t i)
{
    return (uint64_t *)(block->bytes + block->panels_size) + i;
}

static uint64_t checksum(const struct prepared_block *block, size_t i)
{
    const struct prepared_item *item = &block->items[i];

    return XXH3_64bits_withSeed(block->bytes + item->offset, item->size, block->seed + i);
}

static void check_item(void *context, size_t i)
{
    const struct prepared_block *block = ((const struct block_work *)context)->block;

    block->items[i].ok = checksum(block, i) == *stored_checksum(block, i);
}

static void build_item(void *context, size_t i)
{
    const struct block_work *work = context;
    const struct prepared_block *block = work->block;
    struct prepared_item *item = &block->items[i];
    struct error ignored;

    item->ok =
        linear_prepare(work->job->engine, item->linear, block->bytes + item->offset, &ignored);
    *stored_checksum(block, i) = checksum(block, i);
    source_release(item->linear->source.context);
}

static bool all_items(struct prepared_block *block, const struct preparation *job,
                      void (*each)(void *, size_t))
{
    engine_share(job->engine, block->count, each, &(struct block_work){job, block});
    for (size_t i = 0; i < block->count; i++)
        if (!block->items[i].ok)
            return false;
    return true;
}

/* Points the block at the file, if that has the right size. */
static bool use_file(struct prepared *prepared)
{
    const struct mapping *file = &prepared->file.mapping;

    if (file->size != prepared->block.size)
        return false;
    host_pages_prefer_huge(file->data, file->size);
    prepared->block.bytes = (char *)file->data;
    return true;
}

static bool map_cached(struct prepared *prepared, const struct preparation *job)
{
    struct error ignored;

    if (mapped_file_open(&prepared->file, prepared->path, &ignored)) {
        if (use_file(prepared) && all_items(&prepared->block, job, check_item))
            return true;
        log_warning("%s is damaged; preparing the weights again", prepared->path);
    }
    mapped_file_cleanup(&prepared->file);
    return false;
}

static bool measure_inputs(const struct preparation *job, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < job->count; i++) {
        struct linear *w = job->linears[i];

        w->input_stats =
            arena_alloc(arena, 1, sizeof *w->input_stats + w->inputs * sizeof(struct moments), err);
        if (!w->input_stats)
            return false;
    }
    return job->balancing->run(job->balancing->context, err);
}

static bool build(struct prepared *prepared, const struct preparation *job, struct error *err)
{
    CLEANUP(arena) struct arena all_stats = {0};

    prepared->block.bytes = prepared->pages = host_pages_alloc(prepared->block.size, err);

    bool ok = prepared->pages && (!job->balancing || measure_inputs(job, &all_stats, err));

    if (ok && !all_items(&prepared->block, job, build_item))
        ok = fail(err, ERR_MEMORY, "out of memory while preparing the weights");
    for (size_t i = 0; i < job->count; i++)
        job->linears[i]->input_stats = NULL;
    /* Weights that changed meanwhile must not be cached under the old ones' digest. */
    return ok && checkpoint_check_intact(job->checkpoint, err);
}

/* Once the file is there it replaces our own pages, so that the first replica shares too. */
static void save(struct prepared *prepared, const char *cache_dir)
{
    struct error problem;

    if (!folder_create(cache_dir, &problem) ||
        !file_write(prepared->path, (struct str){prepared->pages, prepared->block.size}, &problem))
        log_warning("prepared weights are not kept, so the next start is no quicker: %s",
                    problem.message);
    else if (mapped_file_open(&prepared->file, prepared->path, &problem) && use_file(prepared))
        host_pages_free(TAKE(prepared->pages), prepared->block.size);
    else
        mapped_file_cleanup(&prepared->file);
}

bool prepared_open(struct prepared *prepared, const struct preparation *job, struct error *err)
{
    struct prepared_block *block = &prepared->block;
    struct digest layout;

    if (!lay_out(block, job, &layout, err))
        return false;
    if (job->cache_dir) {
        prepared->path =
            mem_printf(err, "%s/%s-%s-%.16s.prepared", job->cache_dir, job->identity->hex,
                       precision_names[job->precision], layout.hex);
        if (!prepared->path)
            return false;
    }
    if (!prepared->path || !map_cached(prepared, job)) {
        if (!build(prepared, job, err))
            return false;
        if (prepared->path)
            save(prepared, job->cache_dir);
    }
    for (size_t i = 0; i < block->count; i++)
        linear_attach(block->items[i].linear, block->bytes + block->items[i].offset);
    return true;
}

static bool has_its_checksums(const void *context)
{
    const struct prepared_block *block = context;

    for (size_t i = 0; i < block->count; i++)
        if (checksum(block, i) != *stored_checksum(block, i))
            return false;
    return true;
}

bool prepared_check_intact(const struct prepared *prepared, struct error *err)
{
    return mapped_file_is_intact(&prepared->file, has_its_checksums, &prepared->block) ||
           fail(err, ERR_MODEL, "%s " MAPPED_FILE_DAMAGED, prepared->path);
}

void prepared_cleanup(struct prepared *prepared)
{
    mapped_file_cleanup(&prepared->file);
    host_pages_free(TAKE(prepared->pages), prepared->block.size);
    mem_free(prepared->block.items);
    mem_free(prepared->path);
}
