#include "hub/cache.h"

#include "base/file.h"
#include "base/log.h"
#include "base/mem.h"
#include "hub/places.h"
#include "weights/shards.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

static bool has_all(const struct listing *files, struct shards wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        if (!listing_find(files, wanted.names[i]))
            return false;
    return true;
}

/* Another program may have fetched only the tokenizer, or the weights without their pooling. */
static bool has_companions(const struct listing *files, const struct catalogue_entry *entry)
{
    const json_t *name;
    size_t i;

    if (!entry && listing_find(files, "rl_agent_config.json"))
        return listing_find(files, "tokenizer/tokenizer.json");
    if (!entry)
        return listing_find(files, "config.json") && listing_find(files, "tokenizer.json");
    json_array_foreach (entry->files, i, name)
        if (!listing_find(files, json_string_value(name)))
            return false;
    return true;
}

static bool find_gguf(const struct hub_source *source, const char *snapshot,
                      const struct listing *files, const char **path, struct arena *arena,
                      struct error *err)
{
    struct error why_not;
    const struct listed *file = listing_pick_gguf(files, source->quantisation, &why_not);
    struct shards parts;

    if (!file)
        return why_not.kind != ERR_MEMORY || fail(err, ERR_MEMORY, "%s", why_not.message);
    if (!shards_of_gguf(file->path, &parts, arena, err))
        return false;
    if (!has_all(files, parts))
        return true;
    *path = hub_path(arena, err, "%s/%s", snapshot, file->path);
    return *path;
}

static bool find_in_snapshot(const struct hub_source *source, const char *commit, const char **path,
                             struct arena *arena, struct error *err)
{
    const char *snapshot = hub_path(arena, err, "%s/snapshots/%s", source->folder, commit);
    struct listing files = {0};
    struct shards shards = {0};

    if (!snapshot || !listing_of_folder(&files, snapshot, SNAPSHOT_DEPTH, arena, err))
        return false;
    if (source->quantisation || !listing_has_safetensors(&files))
        return find_gguf(source, snapshot, &files, path, arena, err);
    if (!listing_find(&files, SAFETENSORS_FILE)) {
        const char *index = hub_path(arena, err, "%s/" SAFETENSORS_INDEX, snapshot);

        if (!index || !shards_of_index(index, &shards, arena, err))
            return false;
    }
    if (has_all(&files, shards) && has_companions(&files, source->entry))
        *path = snapshot;
    return true;
}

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

static bool find_revision(const struct hub_source *source, const char *revision, const char **path,
                          struct arena *arena, struct error *err)
{
    const char *commit = cache_commit(source, revision, arena, err);

    return commit && (!*commit || find_in_snapshot(source, commit, path, arena, err));
}

/* A blob is named by its hash, so the link shows which weights these are. */
static bool links_to_weights(const char *snapshot, const char *sha256)
{
    char path[PATH_MAX], target[PATH_MAX];

    snprintf(path, sizeof path, "%s/" SAFETENSORS_FILE, snapshot);

    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 && str_ends_with((struct str){target, (size_t)length}, str_of(sha256));
}

bool cache_find(const struct hub_source *source, const char **path, struct arena *arena,
                struct error *err)
{
    const char *pin = source->entry ? source->entry->revision : NULL;

    *path = NULL;
    if (!pin)
        return find_revision(source, source->revision ? source->revision : "main", path, arena,
                             err);
    if (!find_revision(source, pin, path, arena, err))
        return false;
    if (*path)
        return true;

    /* A later commit that another program fetched will do, if the weights are the same. */
    if (!find_revision(source, "main", path, arena, err))
        return false;
    if (*path && !links_to_weights(*path, source->entry->sha256))
        *path = NULL;
    return true;
}

bool cache_lock_take(struct cache_lock *lock, const struct hub_source *source, const char *hash,
                     struct arena *arena, struct error *err)
{
    const char *folder =
        hub_path(arena, err, "%s/.locks%s", source->models_dir, strrchr(source->folder, '/'));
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
