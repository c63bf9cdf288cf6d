/* The Hugging Face cache, whose layout and locks are shared with huggingface_hub:
 *
 *     models--OWNER--NAME/blobs/HASH                 a file's content
 *                         snapshots/COMMIT/PATH      a link to its blob
 *                         refs/BRANCH                a commit
 *                         .umpire/HASH               its PATH, if umpire downloaded that blob
 *     .locks/models--OWNER--NAME/HASH.lock
 */
#pragma once

#include "hub/listing.h"
#include "hub/source.h"

#define RECEIPTS_FOLDER ".umpire"

enum { SNAPSHOT_DEPTH = 4 }; /* folders that a model's files may lie below its top */

/* The commit that a revision was last known to be; empty if none. */
const char *cache_commit(const struct source *source, const char *revision, struct arena *arena,
                         struct error *err);

/* Sets `path` to the model's folder or .gguf file, or to NULL unless all its files are here. */
bool cache_find(const struct source *source, const char **path, struct arena *arena,
                struct error *err);

/* Brings the model's files into the cache, and gives its folder or .gguf file. With `verify`,
 * files that are already here have their hashes checked too. */
const char *cache_pull(const struct source *source, const struct hub_options *options, bool verify,
                       struct arena *arena, struct error *err);

/* Held while a blob is written or removed. It starts as {-1}, and a process's death frees it. */
struct blob_lock {
    int fd;
};

bool blob_lock_take(struct blob_lock *lock, const struct source *source, const char *hash,
                    struct arena *arena, struct error *err);
void blob_lock_cleanup(struct blob_lock *lock);
