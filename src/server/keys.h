/* The API keys, kept only as digests. No message ever quotes a key. Starts as {0}. */
#pragma once

#include "base/sha256.h"

struct keys {
    struct digest *digests;
    size_t count, capacity;
};

/* `source` names the key's origin in an error. */
bool keys_add(struct keys *keys, struct str key, const char *source, struct error *err);

/* A file has a key a line, blank lines and # comments, and at least one key. */
bool keys_add_file(struct keys *keys, const char *path, struct error *err);

/* Compares in constant time. Gives false only if the key cannot be hashed. */
bool keys_find(const struct keys *keys, struct str key, bool *found, struct error *err);

void keys_cleanup(struct keys *keys);
