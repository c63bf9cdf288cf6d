/* The one seam for heap memory, and scope-bound ownership.
 *
 *     CLEANUP(model) struct model *m = mem_alloc(1, sizeof *m, err);
 *     return m && model_fill(m, err) ? TAKE(m) : NULL;
 */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed room for `count` items; a count of 0 still gives a pointer. */
void *mem_alloc(size_t count, size_t size, struct error *err);

/* As realloc: new room is not zeroed, and on failure `old` stays valid. */
void *mem_resize(void *old, size_t count, size_t size, struct error *err);

char *mem_strdup(const char *text, struct error *err);
char *mem_printf(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void mem_free(void *block);

/* Makes room for `needed` items in a growing array. `items` is the address of its pointer. */
bool mem_reserve(void *items, size_t *capacity, size_t needed, size_t size, struct error *err);

/* For tests: lets `allowed` more allocations succeed, then fails one, or all if `persistently`.
 * A negative count turns failing off. */
void mem_fail_after(long allowed, bool persistently);

/* Blocks allocated so far, and blocks not yet freed. */
size_t mem_allocations(void);
size_t mem_live_blocks(void);

/* CLEANUP(thing) calls thing_cleanup(&variable) when the variable leaves its scope. */
#define CLEANUP(name) __attribute__((cleanup(name##_cleanup)))

/* Defines the cleanup of a `struct name *` whose name_destroy() accepts NULL. */
#define DEFINE_CLEANUP(name)                                \
    static inline void name##_cleanup(struct name **object) \
    {                                                       \
        name##_destroy(*object);                            \
    }

/* Moves a pointer out of a CLEANUP variable. */
#define TAKE(pointer) ((__typeof__(pointer))mem_take(&(pointer)))

static inline void *mem_take(void *variable)
{
    void *block, *none = NULL;

    memcpy(&block, variable, sizeof block);
    memcpy(variable, &none, sizeof none);
    return block;
}

/* CLEANUP(mem), for any plain block. */
static inline void mem_cleanup(void *variable)
{
    mem_free(mem_take(variable));
}
