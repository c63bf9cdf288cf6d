#include "base/arena.h"

#include "base/mem.h"
#include "base/numbers.h"

#include <stdalign.h>
#include <stdint.h>

enum { BLOCK_BYTES = 8192 };

struct arena_block {
    struct arena_block *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

/* A large item gets a block of its own, behind the newest, whose room stays in use. */
static struct arena_block *add_block(struct arena *arena, size_t bytes, struct error *err)
{
    bool alone = bytes > BLOCK_BYTES / 4;
    size_t size = alone ? bytes : BLOCK_BYTES;
    struct arena_block *block = mem_alloc(1, sizeof *block + size, err);
    struct arena_block **link = alone && arena->newest ? &arena->newest->older : &arena->newest;

    if (block) {
        block->size = size;
        block->older = *link;
        *link = block;
    }
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err)
{
    struct arena_block *block = arena->newest;
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return fail(err, ERR_MEMORY, "out of memory");
    bytes = round_up(bytes, alignof(max_align_t));
    if (!block || bytes > block->size - block->used)
        block = add_block(arena, bytes, err);
    if (!block)
        return NULL;
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size,
                 struct error *err)
{
    void *copy = arena_alloc(arena, count, size, err);

    return copy && count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *arena_str(struct arena *arena, struct str text, struct error *err)
{
    char *copy = arena_alloc(arena, text.length + 1, 1, err);

    return copy && text.length > 0 ? memcpy(copy, text.data, text.length) : copy;
}

void arena_cleanup(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        mem_free(block);
    }
}
