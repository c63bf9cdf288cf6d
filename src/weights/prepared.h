/* What a model's linears keep, in one block: built in memory, or mapped from a cache file that
 * an earlier start wrote, so that starts are quick and replicas share the memory. */
#pragma once

#include "base/sha256.h"
#include "ops/pass.h"
#include "weights/checkpoint.h"
#include "weights/mapped_file.h"

struct prepared {
    struct mapped_file file;
    char *path;
    void *pages; /* where there is no file */
    struct prepared_block {
        struct prepared_item *items; /* one for each linear */
        size_t count;
        size_t panels_size, size; /* without the checksums, and with them */
        uint64_t seed;
        char *bytes;
    } block;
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
    const struct checkpoint *checkpoint;
};

bool prepared_open(struct prepared *prepared, const struct preparation *job, struct error *err);
void prepared_cleanup(struct prepared *prepared);

/* Fails if the cache file was truncated or overwritten where it lies. */
bool prepared_check_intact(const struct prepared *prepared, struct error *err);
