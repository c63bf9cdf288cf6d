#include "family/memo.h"

#include "base/numbers.h"

/* A key can be in any entry of one set. A set forgets the entry that was used least lately. */
enum { SET_SIZE = 16 };

struct memo_entry {
    struct digest key;
    uint64_t used; /* 0: empty */
};

void memo_init(struct memo *memo, struct loader *l, size_t entries, size_t floats)
{
    size_t set_count = divide_up(entries, SET_SIZE);

    *memo = (struct memo){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .set_count = set_count,
        .floats = floats,
        .entries = loader_alloc(l, set_count * SET_SIZE, sizeof *memo->entries),
        .values = loader_alloc(l, set_count * SET_SIZE * floats, sizeof *memo->values),
    };
}

void memo_finish(struct memo *memo)
{
    if (memo->floats > 0)
        pthread_mutex_destroy(&memo->lock);
}

bool memo_key(struct digest *key, const int32_t *ids, size_t count, struct error *err)
{
    struct sha256 hash = sha256_begin();

    sha256_add(&hash, ids, count * sizeof *ids);
    return sha256_end(&hash, key, err);
}

static bool holds(const struct memo_entry *entry, const struct digest *key)
{
    return strcmp(entry->key.hex, key->hex) == 0;
}

/* The entry that holds the key, or else the one that it would replace. */
static size_t entry_for(const struct memo *memo, const struct digest *key)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < 16; i++)
        hash = hash * 31 + (unsigned char)key->hex[i];

    size_t first = (size_t)(hash % memo->set_count) * SET_SIZE, oldest = first;

    for (size_t i = first; i < first + SET_SIZE; i++) {
        if (holds(&memo->entries[i], key))
            return i;
        if (memo->entries[i].used < memo->entries[oldest].used)
            oldest = i;
    }
    return oldest;
}

bool memo_find(struct memo *memo, const struct digest *key, float *out)
{
    if (memo->set_count == 0)
        return false;
    pthread_mutex_lock(&memo->lock);

    size_t i = entry_for(memo, key);
    bool found = holds(&memo->entries[i], key);

    if (found) {
        memo->entries[i].used = ++memo->clock;
        memcpy(out, memo->values + i * memo->floats, memo->floats * sizeof *out);
    }
    pthread_mutex_unlock(&memo->lock);
    return found;
}

void memo_store(struct memo *memo, const struct digest *key, const float *values)
{
    if (memo->set_count == 0)
        return;
    pthread_mutex_lock(&memo->lock);

    size_t i = entry_for(memo, key);

    memo->entries[i] = (struct memo_entry){*key, ++memo->clock};
    memcpy(memo->values + i * memo->floats, values, memo->floats * sizeof *values);
    pthread_mutex_unlock(&memo->lock);
}
