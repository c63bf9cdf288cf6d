/* What a model's linears keep, in one block: built in memory, or mapped from a cache file that
 * an earlier start wrote, so that starts are quick and replicas share the memory. */
#pragma once

#include "base/file.h"
#include "base/sha256.h"
#include "ops/ops.h"

struct prepared {
    struct mapping file;
    void *pages;
    size_t size;
};

/* The pass on which int8 linears measure their inputs. It runs only if nothing is cached. */
struct balancing_pass {
    bool (*run)(void *context, struct error *err);
    void *context;
    struct digest input; /* of its tokens */
};

struct preparation {
    struct engine *engine;
    struct linear *const *linears; /* each with a struct source; they get attached */
    size_t count;
    enum precision precision;
    const char *cache_dir; /* or NULL. One that cannot be written is no error. */
    const struct digest *identity;
    const struct balancing_pass *balancing; /* or NULL */
};

bool prepared_open(struct prepared *prepared, const struct preparation *job, struct error *err);
void prepared_cleanup(struct prepared *prepared);
