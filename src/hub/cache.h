/* The Hugging Face cache, whose layout and locks are shared with huggingface_hub:
 *
 *     models--OWNER--NAME/blobs/HASH                 a file's content
 *                         snapshots/COMMIT/PATH      a link to its blob
 *                         refs/BRANCH                a commit
 *                         .umpire/HASH               its PATH, if umpire downloaded that blob
 *                         trees/, .umpire-trees/     see tree.h
 *     .locks/models--OWNER--NAME/HASH.lock
 */
#pragma once

#include "hub/listing.h"
#include "hub/source.h"

#define RECEIPTS_FOLDER ".umpire"

enum { SNAPSHOT_DEPTH = 4 }; /* folders that a model's files may lie below its top */

/* The commit that a revision was last known to be; empty if none. */
const char *cache_commit(const struct hub_source *source, const char *revision, struct arena *arena,
                         struct error *err);

/* Lists the blobs that umpire downloaded, or began to: each one's hash, and its path in the
 * repository. */
bool cache_receipts(const struct hub_source *source, struct listing *out, struct arena *arena,
                    struct error *err);

const char *cache_locks_folder(const struct hub_source *source, struct arena *arena,
                               struct error *err);

/* Held while a blob is written or removed. It starts as {-1}, and a process's death frees it. */
struct cache_lock {
    int fd;
};

bool cache_lock_take(struct cache_lock *lock, const struct hub_source *source, const char *hash,
                     struct arena *arena, struct error *err);
void cache_lock_cleanup(struct cache_lock *lock);
