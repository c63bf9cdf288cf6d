/* Whether files have the hashes that the hub lists: SHA-256 for a large one, else Git's SHA-1. */
#pragma once

#include "base/error.h"

bool verify_is_hash(const char *text);

/* Sets `intact`. With a `cache_dir`, a large file is read only if it has changed, and the loader
 * finds its hash there. */
bool verify_file(const char *path, const char *hash, const char *cache_dir, bool *intact,
                 struct error *err);
