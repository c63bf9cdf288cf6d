/* Remembers a few floats for each of the token sequences that were run most lately. Its memory is
 * fixed, and it is safe from any thread. */
#pragma once

#include "base/sha256.h"
#include "weights/loader.h"

#include <pthread.h>

struct vector_cache {
    pthread_mutex_t lock;
    size_t set_count; /* 0: it remembers nothing */
    size_t floats;    /* in an entry */
    uint64_t clock;   /* counts uses */
    struct vector_cache_entry *entries;
    float *values;
};

/* Takes room for at least `entries` from the loader, which remembers a failure. */
void vector_cache_init(struct vector_cache *vector_cache, struct loader *l, size_t entries,
                       size_t floats);

/* Accepts a zeroed vector_cache. */
void vector_cache_finish(struct vector_cache *vector_cache);

/* A cryptographic hash, so that no client can plant an entry for another's sequence. */
bool vector_cache_key(struct digest *key, const int32_t *ids, size_t count, struct error *err);
bool vector_cache_text_key(struct digest *key, struct str text, struct error *err);

/* The number of tokens that an entry was stored with, or 0 if there is none. */
size_t vector_cache_tokens(struct vector_cache *vector_cache, const struct digest *key);

bool vector_cache_find(struct vector_cache *vector_cache, const struct digest *key, float *out);

/* Allocates nothing. */
void vector_cache_store(struct vector_cache *vector_cache, const struct digest *key,
                        const float *values, size_t tokens);
