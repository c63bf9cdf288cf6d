#pragma once

#include "base/mem.h"

#include <stdint.h>

/* A growing list of ids. Starts as {0}; release it with CLEANUP(tokens). */
struct tokens {
    int32_t *ids;
    size_t count, capacity;
};

bool tokens_add(struct tokens *tokens, const int32_t *ids, size_t count, struct error *err);
void tokens_cleanup(struct tokens *tokens);
