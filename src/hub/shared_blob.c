#include "hub/shared_blob.h"

#include "base/file.h"
#include "base/mem.h"
#include "hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HASH_LENGTH = 64, MAX_REFS_BYTES = 16 << 20 };

/* Whether the real path is CACHE/blobs/XX/HASH. */
static bool is_in_store(const char *path, const char *cache)
{
    const char *rest = path + strlen(cache), *hash = strrchr(path, '/') + 1;

    return str_starts_with(str_of(path), str_of(cache)) &&
           str_starts_with(str_of(rest), STR("/blobs/")) && hash == rest + strlen("/blobs/XX/") &&
           hub_is_hex(hash, HASH_LENGTH);
}

void shared_blob_find(const char *models_dir, const char *blob, struct shared_blob *out)
{
    if (!realpath(models_dir, out->cache) || !realpath(blob, out->path) ||
        !is_in_store(out->path, out->cache))
        out->path[0] = '\0';
}

static bool may_be_linked(const struct shared_blob *shared, char *refs)
{
    char link[2 * PATH_MAX], target[PATH_MAX], *rest = NULL;

    for (char *line = strtok_r(refs, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        snprintf(link, sizeof link, "%s/%s", shared->cache, line);
        if (realpath(link, target) ? strcmp(target, shared->path) == 0 : errno != ENOENT)
            return true;
    }
    return false;
}

bool shared_blob_release(const struct shared_blob *shared, uint64_t *freed, struct error *err)
{
    CLEANUP(cache_lock) struct cache_lock lock = {-1};
    CLEANUP(buffer) struct buffer refs = {0};
    char refs_path[PATH_MAX + 8], lock_path[PATH_MAX + 8];
    struct error unreadable;
    struct stat status;

    if (!shared->path[0])
        return true;
    snprintf(refs_path, sizeof refs_path, "%s.refs", shared->path);
    snprintf(lock_path, sizeof lock_path, "%s.lock", shared->path);
    lock.fd = open(lock_path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock.fd < 0 || flock(lock.fd, LOCK_EX) != 0 || stat(shared->path, &status) != 0 ||
        !file_read(refs_path, MAX_REFS_BYTES, &refs, &unreadable) ||
        (refs.data && may_be_linked(shared, refs.data)))
        return true;
    if (unlink(shared->path) != 0)
        return fail(err, ERR_IO, "cannot remove %s: %s", shared->path, strerror(errno));
    unlink(refs_path);
    *freed += (uint64_t)status.st_blocks * 512;
    return true;
}
