#include "hub/cache.h"

#include "base/file.h"
#include "base/log.h"
#include "base/mem.h"
#include "hub/places.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

const char *cache_commit(const struct hub_source *source, const char *revision, struct arena *arena,
                         struct error *err)
{
    CLEANUP(buffer) struct buffer commit = {0};

    if (hub_is_hex(revision, COMMIT_LENGTH))
        return revision;

    const char *ref = hub_path(arena, err, "%s/refs/%s", source->folder, revision);
    if (!ref || (file_exists(ref) && !file_read(ref, 1024, &commit, err)))
        return NULL;
    if (!commit.data)
        return "";
    commit.data[strcspn(commit.data, " \r\n")] = '\0';
    return hub_is_hex(commit.data, COMMIT_LENGTH) ? arena_str(arena, str_of(commit.data), err) : "";
}

bool cache_receipts(const struct hub_source *source, struct listing *out, struct arena *arena,
                    struct error *err)
{
    const char *folder = hub_path(arena, err, "%s/" RECEIPTS_FOLDER, source->folder);

    if (!folder || !listing_of_folder(out, folder, 0, arena, err))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        struct listed *receipt = &out->files[i];
        const char *path = hub_path(arena, err, "%s/%s", folder, receipt->path);
        CLEANUP(buffer) struct buffer text = {0};

        if (!path || !file_read(path, PATH_MAX, &text, err))
            return false;
        receipt->hash = receipt->path;
        receipt->path = arena_str(arena, buffer_str(&text), err);
        if (!receipt->path)
            return false;
    }
    return true;
}

const char *cache_locks_folder(const struct hub_source *source, struct arena *arena,
                               struct error *err)
{
    return hub_path(arena, err, "%s/.locks%s", source->models_dir, strrchr(source->folder, '/'));
}

bool cache_lock_take(struct cache_lock *lock, const struct hub_source *source, const char *hash,
                     struct arena *arena, struct error *err)
{
    const char *folder = cache_locks_folder(source, arena, err);
    const char *path = folder ? hub_path(arena, err, "%s/%s.lock", folder, hash) : NULL;

    if (!path || !folder_create(folder, err))
        return false;
    lock->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (lock->fd < 0)
        return fail(err, ERR_IO, "cannot create %s: %s", path, strerror(errno));
    /* A file system without locks goes without; the hash still guards the result. */
    if (flock(lock->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    log_info("waiting for another download of %s", source->name);
    return flock(lock->fd, LOCK_EX) == 0 ||
           fail(err, ERR_IO, "cannot lock %s: %s", path, strerror(errno));
}

void cache_lock_cleanup(struct cache_lock *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
}
