/* Remembers a few floats for each of the token sequences that were run most lately. Its memory is
 * fixed, and it is safe from any thread. */
#pragma once

#include "base/sha256.h"
#include "weights/loader.h"

#include <pthread.h>

struct memo {
    pthread_mutex_t lock;
    size_t set_count; /* 0: it remembers nothing */
    size_t floats;    /* in an entry */
    uint64_t clock;   /* counts uses */
    struct memo_entry *entries;
    float *values;
};

/* Takes room for at least `entries` from the loader, which remembers a failure. */
void memo_init(struct memo *memo, struct loader *l, size_t entries, size_t floats);

/* Accepts a zeroed memo. */
void memo_finish(struct memo *memo);

/* A cryptographic hash, so that no client can plant an entry for another's sequence. */
bool memo_key(struct digest *key, const int32_t *ids, size_t count, struct error *err);

bool memo_find(struct memo *memo, const struct digest *key, float *out);

/* Allocates nothing. */
void memo_store(struct memo *memo, const struct digest *key, const float *values);
