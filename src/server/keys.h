/* The API keys, kept only as digests. No message ever quotes a key. Starts as {0}. */
#pragma once

#include "base/sha256.h"

/* What a key may do. An admin's may do everything. */
enum scope { SCOPE_ASK, SCOPE_REVIEW, SCOPE_ADMIN };

#define SCOPE_BIT(scope) (1u << (scope))

extern const char *const scope_names[];

struct api_key {
    struct digest digest;
    unsigned scopes;
};

struct keys {
    struct api_key *list;
    size_t count, capacity;
};

/* `source` names the key's origin in an error. */
bool keys_add(struct keys *keys, struct str key, unsigned scopes, const char *source,
              struct error *err);

/* A file has a key a line, blank lines and # comments, and at least one key. Scopes may follow a
 * key, as in "KEY ask,review"; with none, it may only ask. */
bool keys_add_file(struct keys *keys, const char *path, struct error *err);

/* Compares in constant time. A key that is not there has no scopes. Gives false only if it cannot
 * be hashed. */
bool keys_find(const struct keys *keys, struct str key, unsigned *scopes, struct error *err);

void keys_cleanup(struct keys *keys);
