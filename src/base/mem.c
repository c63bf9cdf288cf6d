#include "base/mem.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_size_t allocations, frees;
static atomic_long allowed_before_failure = -1;
static atomic_bool failure_persists;

void mem_fail_after(long allowed, bool persistently)
{
    failure_persists = persistently;
    allowed_before_failure = allowed;
}

static bool failure_is_due(void)
{
    long allowed = allowed_before_failure;

    if (allowed < 0)
        return false;
    if (allowed == 0 && failure_persists)
        return true;
    return atomic_fetch_sub(&allowed_before_failure, 1) == 0;
}

static void *allocate(void *old, size_t count, size_t size, bool zeroed, struct error *err)
{
    size_t bytes;
    void *block = NULL;

    if (!__builtin_mul_overflow(count, size, &bytes) && !failure_is_due())
        block = zeroed ? calloc(1, max_size(bytes, 1)) : realloc(old, max_size(bytes, 1));
    if (!block)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!old)
        atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
    return block;
}

void *mem_alloc(size_t count, size_t size, struct error *err)
{
    return allocate(NULL, count, size, true, err);
}

void *mem_resize(void *old, size_t count, size_t size, struct error *err)
{
    return allocate(old, count, size, false, err);
}

void mem_free(void *block)
{
    if (block)
        atomic_fetch_add_explicit(&frees, 1, memory_order_relaxed);
    free(block);
}

char *mem_strdup(const char *text, struct error *err)
{
    return mem_printf(err, "%s", text);
}

char *mem_printf(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = mem_alloc(size, 1, err);
    if (text) {
        va_start(args, format);
        vsnprintf(text, size, format, args);
        va_end(args);
    }
    return text;
}

bool mem_reserve(void *items, size_t *capacity, size_t needed, size_t size, struct error *err)
{
    if (needed <= *capacity)
        return true;

    size_t grown = max_size(max_size(needed, 16), *capacity + *capacity / 2);
    void *block;

    memcpy(&block, items, sizeof block);
    block = mem_resize(block, grown, size, err);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

size_t mem_allocations(void)
{
    return allocations;
}

size_t mem_live_blocks(void)
{
    return allocations - frees;
}
