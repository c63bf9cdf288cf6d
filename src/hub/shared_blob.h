/* huggingface_hub 2.8 keeps one copy of a large file for all repositories, in blobs/XX/HASH at the
 * top of the cache. A repository's blob is then a link to it, and HASH.refs lists those links. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>

struct shared_blob {
    char cache[PATH_MAX];
    char path[PATH_MAX]; /* empty for a blob that is not shared */
};

/* Call it before the repository's blob is removed or replaced. */
void shared_blob_find(const char *models_dir, const char *blob, struct shared_blob *out);

/* Removes the copy, and adds its size to `freed`, if no repository links to it any longer. In any
 * doubt it stays. */
bool shared_blob_release(const struct shared_blob *shared, uint64_t *freed, struct error *err);
