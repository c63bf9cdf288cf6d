#include "hub/hub.h"

#include "base/file.h"
#include "hub/pull.h"
#include "hub/snapshot.h"
#include "hub/verify.h"
#include "weights/shards.h"

#include <sys/stat.h>

enum effort { ONLY_LOOK, ONLY_CHECK, PULL_IF_MISSING, REFRESH };

/* A folder of GGUF files stands for its only model, and a weights file for its folder. */
static const char *model_at(const char *path, struct arena *arena, struct error *err)
{
    struct listing files = {0};
    const char *slash = strrchr(path, '/');

    if (strcmp(slash ? slash + 1 : path, SAFETENSORS_FILE) == 0)
        return slash ? arena_str(arena, (struct str){path, (size_t)(slash - path)}, err) : ".";
    if (!listing_of_folder(&files, path, 0, arena, err))
        return NULL;
    for (size_t i = 0; i < files.count && !listing_has_safetensors(&files); i++) {
        if (!listing_is_gguf_model(files.files[i].path))
            continue;

        const struct listed *only = listing_pick_gguf(&files, NULL, err);
        return only ? hub_path(arena, err, "%s/%s", path, only->path)
                    : fail_within(err, "%s", path);
    }
    return path;
}

struct lookup {
    const struct hub_options *options;
    enum effort effort;
    const char *cache_dir;
    struct arena *arena;
    struct error *err;
};

static bool check_hashes(const struct lookup *l, const struct hub_source *source,
                         const struct snapshot *snapshot)
{
    const char *usual_dir = hub_models_dir(&(struct hub_options){0}, l->arena, l->err);

    for (size_t i = 0; usual_dir && i < snapshot->files.count; i++) {
        const struct listed *file = &snapshot->files.files[i];
        const char *path = hub_path(l->arena, l->err, "%s/%s", snapshot->folder, file->path);
        bool is_pinned =
            source->entry && source->entry->sha256 && strcmp(file->path, SAFETENSORS_FILE) == 0;
        const char *hash = is_pinned ? source->entry->sha256 : file->hash;
        bool intact = true, elsewhere = strcmp(usual_dir, source->models_dir) != 0;

        if (!path || (hash && !verify_file(path, hash, l->cache_dir, &intact, l->err)))
            return false;
        if (!intact)
            return fail(
                l->err, ERR_MODEL,
                "%s is damaged: its hash is not the one that the hub lists. Run `umpire pull "
                "--refresh %s%s%s` to download it again",
                path, source->name, elsewhere ? " --models-dir " : "",
                elsewhere ? source->models_dir : "");
    }
    return usual_dir;
}

static bool refuse_offline(const struct lookup *l, const struct hub_source *source,
                           const struct snapshot *snapshot, const char *offline)
{
    if (l->effort == REFRESH)
        return fail(l->err, ERR_IO, "cannot refresh %s, since %s is set", source->name, offline);
    if (snapshot->missing)
        return fail(l->err, ERR_IO,
                    "%s lacks %s in %s, and %s forbids a download. Run `umpire pull %s` with a "
                    "network",
                    source->name, snapshot->missing, source->models_dir, offline, source->name);
    return fail(l->err, ERR_IO,
                "%s is not in %s, and %s forbids a download. Run `umpire pull %s` with a "
                "network, or give the path of its folder",
                source->name, source->models_dir, offline, source->name);
}

/* Pulls what the snapshot lacks, if it may, and checks the result. */
static bool complete(const struct lookup *l, const struct hub_source *source,
                     struct snapshot *snapshot)
{
    const char *offline = hub_offline_switch(l->options), *commit = snapshot->commit;
    const char *missing;
    struct listing tree = {0};

    if (l->effort == ONLY_CHECK)
        return !snapshot->path || check_hashes(l, source, snapshot);
    if (snapshot->path && snapshot->is_unsure && !offline &&
        pull_tree(source, commit, &tree, l->arena) &&
        !snapshot_inspect(source, commit, &tree, snapshot, l->arena, l->err))
        return false;
    if (snapshot->path)
        return check_hashes(l, source, snapshot);
    if (offline)
        return refuse_offline(l, source, snapshot, offline);
    missing = snapshot->missing;
    commit = pull_model(source, commit, l->options, l->effort == REFRESH, &tree, l->arena, l->err);
    if (!commit)
        return missing
                   ? fail_within(l->err, "cannot pull %s, which lacks %s", source->name, missing)
                   : fail_within(l->err, "cannot pull %s", source->name);
    if (!snapshot_inspect(source, commit, &tree, snapshot, l->arena, l->err))
        return false;
    if (!snapshot->path)
        return fail(l->err, ERR_IO, "%s was removed while it was being pulled", source->name);
    return check_hashes(l, source, snapshot);
}

/* A copy under a catalogue name gets that entry's temperatures. Weights of another size are plainly
 * a stand-in, but of the same size they may be a copy gone bad. */
static bool check_copy(const struct lookup *l, const struct catalogue_entry *entry,
                       const char *folder)
{
    const char *path = hub_path(l->arena, l->err, "%s/" SAFETENSORS_FILE, folder);
    struct stat status;
    bool intact;

    if (!path || !entry->sha256 || stat(path, &status) != 0 ||
        (uint64_t)status.st_size != entry->bytes)
        return path;
    return verify_file(path, entry->sha256, l->cache_dir, &intact, l->err) &&
           (intact || fail(l->err, ERR_MODEL,
                           "%s is damaged, or is not %s: its hash is not the catalogue's. Copy it "
                           "again, or give its folder another name",
                           path, entry->name));
}

/* A path into the cache, such as `umpire pull` prints, is checked as the model's name would be. */
static bool check_path(const struct lookup *l, const struct hub_source *given, const char *path)
{
    struct hub_source source;
    struct snapshot snapshot = {0};

    if (!hub_source_of_snapshot(path, &source, l->arena, l->err) ||
        (source.repository && !snapshot_find(&source, &snapshot, l->arena, l->err)))
        return false;
    if (snapshot.commit && l->effort == REFRESH)
        snapshot.path = NULL;
    if (snapshot.commit)
        return complete(l, &source, &snapshot);
    return !given->entry || check_copy(l, given->entry, path);
}

static bool find_files(const struct lookup *l, const struct hub_source *source, const char **path)
{
    struct snapshot snapshot = {0};

    if (source->path) {
        *path = model_at(source->path, l->arena, l->err);
        return *path && (l->effort == ONLY_LOOK || check_path(l, source, *path));
    }
    if ((l->effort != REFRESH && !snapshot_find(source, &snapshot, l->arena, l->err)) ||
        (l->effort != ONLY_LOOK && !complete(l, source, &snapshot)))
        return false;
    *path = snapshot.path;
    return true;
}

static bool locate(const char *model, const struct hub_options *options, enum effort effort,
                   struct located *out, struct arena *arena, struct error *err)
{
    const struct lookup l = {options, effort, hub_prepared_dir(options, arena, err), arena, err};
    struct hub_source source;

    *out = (struct located){0};
    if (!l.cache_dir || !hub_source_of(model, options, &source, arena, err) ||
        !find_files(&l, &source, &out->path))
        return false;
    out->entry = source.entry;
    return out->entry || !out->path ||
           catalogue_recognise(catalogue_get(err), out->path, l.cache_dir, &out->entry, err);
}

bool hub_locate(const char *model, const struct hub_options *options, struct located *out,
                struct arena *arena, struct error *err)
{
    return locate(model, options, PULL_IF_MISSING, out, arena, err);
}

bool hub_find(const char *model, const struct hub_options *options, struct located *out,
              struct arena *arena, struct error *err)
{
    return locate(model, options, ONLY_CHECK, out, arena, err);
}

bool hub_find_unchecked(const char *model, const struct hub_options *options, struct located *out,
                        struct arena *arena, struct error *err)
{
    return locate(model, options, ONLY_LOOK, out, arena, err);
}

bool hub_refresh(const char *model, const struct hub_options *options, struct located *out,
                 struct arena *arena, struct error *err)
{
    return locate(model, options, REFRESH, out, arena, err);
}
