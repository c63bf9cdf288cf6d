#include "ops/devices.h"

#include "base/log.h"
#include "ops/gpu_check.h"
#include "ops/internal.h"

#include <pthread.h>
#include <stdlib.h>

bool device_name_is_valid(const char *name)
{
    if (strncmp(name, "gpu:", 4) != 0)
        return strcmp(name, "cpu") == 0 || strcmp(name, "gpu") == 0;

    size_t digits = strspn(name + 4, "0123456789");

    return digits >= 1 && digits <= 3 && !name[4 + digits];
}

static bool is_meant(const struct gpu *gpu, int index)
{
    return !gpu->is_lost && (index == GPU_BEST ? gpu->is_best : gpu->index == index);
}

/* Cooperative matrices are what drivers most often get wrong, and a GPU can do without them. */
static bool check(struct gpu *gpu, struct engine *engine, struct error *err)
{
    if (gpu_check_at_load(gpu, engine, err))
        return true;
    if (!gpu->has_cooperative_matrices || err->kind != ERR_DEVICE || gpu->is_lost)
        return false;

    struct error first = *err;

    gpu->has_cooperative_matrices = false;
    if (!gpu_check_at_load(gpu, engine, err))
        return false;
    log_warning("%s; it is right without cooperative matrices, so they are not used",
                first.message);
    return true;
}

static struct gpu *find_or_open(struct engine *engine, int index, struct error *err)
{
    struct gpu *gpu = engine->gpus;

    while (gpu && !is_meant(gpu, index))
        gpu = gpu->next;
    if (gpu || !(gpu = gpu_open(index, err)))
        return gpu;
    if (!check(gpu, engine, err)) {
        gpu->close(gpu);
        return NULL;
    }
    gpu->next = engine->gpus;
    return engine->gpus = gpu;
}

bool device_find(struct gpu **out, struct engine *engine, const char *name, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* models load on several threads */

    *out = NULL;
    if (!name || strcmp(name, "cpu") == 0)
        return true;
    assert(device_name_is_valid(name));
    pthread_mutex_lock(&lock);
    *out = find_or_open(engine, name[3] ? (int)strtol(name + 4, NULL, 10) : GPU_BEST, err);
    pthread_mutex_unlock(&lock);
    return *out;
}

const char *device_name(const struct gpu *gpu)
{
    return gpu ? gpu->name : "cpu";
}

bool device_check_precision(const struct gpu *gpu, enum precision precision, struct error *err)
{
    if (precision == PRECISION_F32 || (precision == PRECISION_F16) == (gpu != NULL))
        return true;
    return fail(err, ERR_USAGE, "%s does not compute in %s; its precisions are %s",
                gpu ? "a GPU" : "the CPU", precision_names[precision],
                gpu ? "f16 and f32" : "f32, int16 and int8");
}
