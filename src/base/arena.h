/* Memory that is freed all at once, such as a request's. Starts as {0}; one thread at a time. */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct arena {
    struct arena_block *newest;
};

/* Zeroed room for `count` items, aligned for any type; a count of 0 still gives a pointer. */
void *arena_alloc(struct arena *arena, size_t count, size_t size, struct error *err);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size,
                 struct error *err);

/* A NUL-terminated copy. */
char *arena_str(struct arena *arena, struct str text, struct error *err);

void arena_cleanup(struct arena *arena);
