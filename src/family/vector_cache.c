#include "family/vector_cache.h"

#include "base/numbers.h"

/* A key can be in any entry of one set. A set forgets the entry that was used least lately. */
enum { SET_SIZE = 16 };

struct vector_cache_entry {
    struct digest key;
    uint32_t tokens;
    uint64_t used; /* 0: empty */
};

void vector_cache_init(struct vector_cache *vector_cache, struct loader *l, size_t entries,
                       size_t floats)
{
    size_t set_count = divide_up(entries, SET_SIZE);

    *vector_cache = (struct vector_cache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .set_count = set_count,
        .floats = floats,
        .entries = loader_alloc_cache(l, set_count * SET_SIZE, sizeof *vector_cache->entries),
        .values =
            loader_alloc_cache(l, set_count * SET_SIZE * floats, sizeof *vector_cache->values),
    };
}

void vector_cache_finish(struct vector_cache *vector_cache)
{
    if (vector_cache->floats > 0)
        pthread_mutex_destroy(&vector_cache->lock);
}

bool vector_cache_text_key(struct digest *key, struct str text, struct error *err)
{
    struct sha256 hash = sha256_begin();

    sha256_add(&hash, text.data, text.length);
    return sha256_end(&hash, key, err);
}

bool vector_cache_key(struct digest *key, const int32_t *ids, size_t count, struct error *err)
{
    return vector_cache_text_key(key, (struct str){(const char *)ids, count * sizeof *ids}, err);
}

static bool holds(const struct vector_cache_entry *entry, const struct digest *key)
{
    return strcmp(entry->key.hex, key->hex) == 0;
}

/* The entry that holds the key, or else the one that it would replace. */
static size_t entry_for(const struct vector_cache *vector_cache, const struct digest *key)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < 16; i++)
        hash = hash * 31 + (unsigned char)key->hex[i];

    size_t first = (size_t)(hash % vector_cache->set_count) * SET_SIZE, oldest = first;

    for (size_t i = first; i < first + SET_SIZE; i++) {
        if (holds(&vector_cache->entries[i], key))
            return i;
        if (vector_cache->entries[i].used < vector_cache->entries[oldest].used)
            oldest = i;
    }
    return oldest;
}

size_t vector_cache_tokens(struct vector_cache *vector_cache, const struct digest *key)
{
    if (vector_cache->set_count == 0)
        return 0;
    pthread_mutex_lock(&vector_cache->lock);

    const struct vector_cache_entry *entry = &vector_cache->entries[entry_for(vector_cache, key)];
    size_t tokens = holds(entry, key) ? entry->tokens : 0;

    pthread_mutex_unlock(&vector_cache->lock);
    return tokens;
}

bool vector_cache_find(struct vector_cache *vector_cache, const struct digest *key, float *out)
{
    if (vector_cache->set_count == 0)
        return false;
    pthread_mutex_lock(&vector_cache->lock);

    size_t i = entry_for(vector_cache, key);
    bool found = holds(&vector_cache->entries[i], key);

    if (found) {
        vector_cache->entries[i].used = ++vector_cache->clock;
        memcpy(out, vector_cache->values + i * vector_cache->floats,
               vector_cache->floats * sizeof *out);
    }
    pthread_mutex_unlock(&vector_cache->lock);
    return found;
}

void vector_cache_store(struct vector_cache *vector_cache, const struct digest *key,
                        const float *values, size_t tokens)
{
    if (vector_cache->set_count == 0)
        return;
    pthread_mutex_lock(&vector_cache->lock);

    size_t i = entry_for(vector_cache, key);

    vector_cache->entries[i] =
        (struct vector_cache_entry){*key, (uint32_t)tokens, ++vector_cache->clock};
    memcpy(vector_cache->values + i * vector_cache->floats, values,
           vector_cache->floats * sizeof *values);
    pthread_mutex_unlock(&vector_cache->lock);
}
