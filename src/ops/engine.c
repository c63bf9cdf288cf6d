#include "ops/engine.h"

#include "base/buffer.h"
#include "base/host.h"
#include "ops/gpu.h"
#include "ops/internal.h"

static const struct kernels *choose_kernels(const char *name, struct error *err)
{
    const struct kernels *levels[MAX_KERNEL_LEVELS];
    size_t count = kernels_available(levels);
    CLEANUP(buffer) struct buffer names = {0};

    if (!name)
        return levels[count - 1];
    for (size_t i = 0; i < count; i++) {
        if (strcmp(levels[i]->name, name) == 0)
            return levels[i];
        buffer_printf(&names, "%s%s", i ? ", " : "", levels[i]->name);
    }
    return fail(err, ERR_USAGE, "this CPU has no \"%s\" kernels; it has: %s", name,
                buffer_str(&names).data);
}

struct engine *engine_create(const struct engine_options *options, struct error *err)
{
    CLEANUP(engine) struct engine *engine = mem_alloc(1, sizeof *engine, err);

    if (!engine)
        return NULL;
    engine->kernels = choose_kernels(options->kernels, err);
    if (!engine->kernels)
        return NULL;
    engine->threads = options->threads ? options->threads : host_cpu_count();
    engine->pool = pool_create(engine->threads, err);
    return engine->pool ? TAKE(engine) : NULL;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    for (struct gpu *gpu = engine->gpus, *next; gpu; gpu = next) {
        next = gpu->next;
        gpu->close(gpu);
    }
    pool_destroy(engine->pool);
    mem_free(engine);
}

size_t engine_threads(const struct engine *engine)
{
    return engine->threads;
}

const char *engine_kernels_name(const struct engine *engine)
{
    return engine->kernels->name;
}

enum precision engine_default_precision(const struct engine *engine)
{
    return engine->kernels->int16_is_faster ? PRECISION_INT16 : PRECISION_F32;
}

struct shared {
    void (*work)(void *context, size_t item);
    void *context;
};

static void share_item(void *context, size_t item, size_t thread)
{
    const struct shared *shared = context;

    (void)thread;
    shared->work(shared->context, item);
}

void engine_share(struct engine *engine, size_t count, void (*work)(void *context, size_t item),
                  void *context)
{
    pool_run(engine->pool, count, share_item, &(struct shared){work, context});
}
