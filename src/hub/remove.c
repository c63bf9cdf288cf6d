#include "hub/remove.h"

#include "base/file.h"
#include "hub/cache.h"
#include "hub/download.h"
#include "hub/inventory.h"
#include "hub/shared_blob.h"
#include "hub/verify.h"
#include "weights/shards.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <unistd.h>

/* The files to remove, with full paths. Nothing is removed until all have been found. */
struct removal_plan {
    const struct hub_source *source;
    const char *cache_dir;
    struct listing receipts, prepared, downloaded;
    bool shared; /* another program downloaded one of the files */
    struct arena *arena;
    struct error *err;
};

static bool is_wanted(const struct removal_plan *s, const char *path_in_repository)
{
    return !s->source->quantisation ||
           listing_has_quantisation(path_in_repository, s->source->quantisation);
}

static bool has_receipt(const struct removal_plan *s, const char *hash)
{
    for (size_t i = 0; i < s->receipts.count; i++)
        if (strcmp(s->receipts.files[i].hash, hash) == 0)
            return true;
    return false;
}

static bool add_file(struct removal_plan *s, const char *path, const char *hash)
{
    return path &&
           listing_add(&s->downloaded, (struct listed){path, .hash = hash}, s->arena, s->err);
}

static bool add_blob(struct removal_plan *s, const char *hash)
{
    const char *folder = s->source->folder;

    return add_file(s, hub_path(s->arena, s->err, "%s/blobs/%s", folder, hash), hash) &&
           add_file(s, hub_path(s->arena, s->err, "%s/blobs/%s" PARTIAL_SUFFIX, folder, hash),
                    hash) &&
           add_file(s, hub_path(s->arena, s->err, "%s/" RECEIPTS_FOLDER "/%s", folder, hash), NULL);
}

static bool add_prepared(struct removal_plan *s, const char *path)
{
    const char *name = strrchr(path, '/') + 1;

    if (strcmp(name, SAFETENSORS_FILE) == 0 || strcmp(name, SAFETENSORS_INDEX) == 0)
        path = arena_str(s->arena, (struct str){path, (size_t)(name - path)}, s->err);
    else if (!listing_is_gguf_model(name))
        return true;
    return path && hub_prepared_files(path, s->cache_dir, &s->prepared, s->arena, s->err);
}

static bool add_link(struct removal_plan *s, const char *link)
{
    char target[PATH_MAX] = "";

    if (!link || !add_prepared(s, link) || !add_file(s, link, NULL))
        return false;
    if (readlink(link, target, sizeof target - 1) < 0 || !strstr(target, "/blobs/")) {
        s->shared = true;
        return true;
    }

    const char *hash = arena_str(s->arena, str_of(strrchr(target, '/') + 1), s->err);

    s->shared |= hash && !has_receipt(s, hash);
    return hash && add_blob(s, hash);
}

/* Lists one of the repository's folders, and gives its path. */
static const char *list(const struct removal_plan *s, const char *name, struct listing *out)
{
    const char *folder = hub_path(s->arena, s->err, "%s/%s", s->source->folder, name);

    *out = (struct listing){0};
    return folder && listing_of_folder(out, folder, SNAPSHOT_DEPTH + 1, s->arena, s->err) ? folder
                                                                                          : NULL;
}

static bool find_downloads(struct removal_plan *s)
{
    struct listing links;
    const char *snapshots = list(s, "snapshots", &links);

    if (!snapshots || !cache_receipts(s->source, &s->receipts, s->arena, s->err))
        return false;
    for (size_t i = 0; i < links.count; i++) {
        const char *path = links.files[i].path, *after_commit = strchr(path, '/');

        if (after_commit && is_wanted(s, after_commit + 1) &&
            !add_link(s, hub_path(s->arena, s->err, "%s/%s", snapshots, path)))
            return false;
    }
    for (size_t i = 0; i < s->receipts.count; i++) /* a pull that was cut short left no link */
        if (is_wanted(s, s->receipts.files[i].path) && !add_blob(s, s->receipts.files[i].hash))
            return false;
    return true;
}

/* Those of revisions whose snapshots are gone too. */
static bool add_all_blobs(struct removal_plan *s)
{
    struct listing blobs;

    if (!list(s, "blobs", &blobs))
        return false;
    for (size_t i = 0; i < blobs.count; i++)
        if (verify_is_hash(blobs.files[i].path) && !add_blob(s, blobs.files[i].path))
            return false;
    return true;
}

static bool remove_files(const struct removal_plan *s, const struct listing *files, uint64_t *freed)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct listed *file = &files->files[i];
        CLEANUP(cache_lock) struct cache_lock lock = {-1};
        struct shared_blob shared = {0};
        struct stat status;

        if (file->hash && !cache_lock_take(&lock, s->source, file->hash, s->arena, s->err))
            return false;
        if (lstat(file->path, &status) != 0)
            continue;
        if (file->hash)
            shared_blob_find(s->source->models_dir, file->path, &shared);
        if (unlink(file->path) != 0)
            return fail(s->err, ERR_IO, "cannot remove %s: %s", file->path, strerror(errno));
        *freed += (uint64_t)status.st_blocks * 512;
        if (!shared_blob_release(&shared, freed, s->err))
            return false;
    }
    return true;
}

static int remove_item(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* Removes the repository's folder once it holds only refs and receipts. */
static bool remove_if_empty(const struct removal_plan *s, bool whatever_blobs)
{
    struct listing links, blobs;

    if (!list(s, "snapshots", &links) || !list(s, "blobs", &blobs))
        return false;
    if (links.count > 0 || (blobs.count > 0 && !whatever_blobs) ||
        !folder_exists(s->source->folder))
        return true;
    if (nftw(s->source->folder, remove_item, 16, FTW_DEPTH | FTW_PHYS) != 0)
        return fail(s->err, ERR_IO, "cannot remove %s: %s", s->source->folder, strerror(errno));

    const char *locks = cache_locks_folder(s->source, s->arena, s->err);
    if (locks)
        nftw(locks, remove_item, 16, FTW_DEPTH | FTW_PHYS);
    return locks;
}

bool hub_remove(const char *model, const struct hub_options *options, bool force,
                struct removal *out, struct arena *arena, struct error *err)
{
    struct hub_source source;
    struct removal_plan s = {&source, hub_prepared_dir(options, arena, err), .arena = arena,
                             .err = err};
    struct located found;

    *out = (struct removal){0};
    if (!s.cache_dir || !hub_source_of(model, options, &source, arena, err))
        return false;
    if (source.path) {
        out->own_files = source.path;
        return hub_find_unchecked(model, options, &found, arena, err) &&
               hub_prepared_files(found.path, s.cache_dir, &s.prepared, arena, err) &&
               remove_files(&s, &s.prepared, &out->prepared_bytes);
    }
    if (source.revision)
        return fail(err, ERR_USAGE, "all revisions of a model are removed together; leave out @%s",
                    source.revision);

    if (!find_downloads(&s) || (force && !source.quantisation && !add_all_blobs(&s)) ||
        !remove_files(&s, &s.prepared, &out->prepared_bytes))
        return false;
    if (s.shared && !force) {
        out->shared_files = source.folder;
        return true;
    }
    return remove_files(&s, &s.downloaded, &out->download_bytes) &&
           remove_if_empty(&s, force && !source.quantisation);
}
