#include "hub/inventory.h"

#include "hub/cache.h"
#include "hub/places.h"
#include "weights/checkpoint.h"

#include <stdio.h>

#define REPOSITORY_PREFIX "models--"

static bool add_name(struct listing *names, const char *name, struct arena *arena,
                     struct error *err)
{
    return name && listing_add(names, (struct listed){name}, arena, err);
}

/* Names a GGUF file by its quantisation if that is enough. */
static struct str gguf_selector(const struct listing *files, const char *path)
{
    struct str word = listing_quantisation_of(path);
    struct error ignored;
    char text[32];

    snprintf(text, sizeof text, "%.*s", STR_BRIEF(word));
    return *text && listing_pick_gguf(files, text, &ignored) ? word : str_of(path);
}

static bool add_snapshot(struct listing *names, const struct hub_source *source, const char *commit,
                         bool is_main, struct arena *arena, struct error *err)
{
    const char *folder = hub_path(arena, err, "%s/snapshots/%s", source->folder, commit);
    const char *at = is_main ? "" : hub_path(arena, err, "@%s", commit);
    struct listing files = {0};

    if (!folder || !at || !listing_of_folder(&files, folder, SNAPSHOT_DEPTH, arena, err))
        return false;
    if (listing_has_safetensors(&files) &&
        !add_name(names, hub_path(arena, err, "%s%s", source->repository, at), arena, err))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.files[i].path;

        if (!listing_is_gguf_model(path) || !hub_is_safe_path(path))
            continue;

        struct str selector = gguf_selector(&files, path);
        const char *name = hub_path(arena, err, "%s:%.*s%s", source->repository,
                                    (int)selector.length, selector.data, at);
        if (!add_name(names, name, arena, err))
            return false;
    }
    return true;
}

static bool add_repository(struct listing *names, const char *folder, const char *spelling,
                           struct arena *arena, struct error *err)
{
    const char *slash = strstr(spelling, "--");

    if (!slash) /* fetched by an old name without an owner */
        return true;

    const struct hub_source source = {
        .folder = folder,
        .repository = hub_path(arena, err, "%.*s/%s", (int)(slash - spelling), spelling, slash + 2),
    };
    const char *snapshots = hub_path(arena, err, "%s/snapshots", folder);
    const char *main_commit = cache_commit(&source, "main", arena, err);
    struct listing commits = {0};

    if (!source.repository || !snapshots || !main_commit ||
        !listing_of_names(&commits, snapshots, arena, err))
        return false;
    for (size_t i = 0; i < commits.count; i++) {
        const char *commit = commits.files[i].path;

        if (hub_is_hex(commit, COMMIT_LENGTH) &&
            !add_snapshot(names, &source, commit, strcmp(commit, main_commit) == 0, arena, err))
            return false;
    }
    return true;
}

/* A folder or file that the user put there. */
static bool add_placed(struct listing *names, const char *path, const char *name,
                       struct arena *arena, struct error *err)
{
    struct listing files = {0};

    if (!listing_of_folder(&files, path, 2, arena, err))
        return false;
    if (listing_has_safetensors(&files) || (files.count == 0 && listing_is_gguf_model(name)))
        return add_name(names, name, arena, err);
    for (size_t i = 0; i < files.count; i++)
        if (listing_is_gguf_model(files.files[i].path) &&
            !add_name(names, hub_path(arena, err, "%s/%s", name, files.files[i].path), arena, err))
            return false;
    return true;
}

bool hub_inventory(const struct hub_options *options, struct listing *names, struct arena *arena,
                   struct error *err)
{
    const char *models_dir = hub_models_dir(options, arena, err);
    struct listing items = {0};
    bool ok = models_dir && listing_of_names(&items, models_dir, arena, err);

    for (size_t i = 0; ok && i < items.count; i++) {
        const char *name = items.files[i].path;
        const char *path = hub_path(arena, err, "%s/%s", models_dir, name);

        if (!path)
            return false;
        if (str_starts_with(str_of(name), STR(REPOSITORY_PREFIX)))
            ok = add_repository(names, path, name + strlen(REPOSITORY_PREFIX), arena, err);
        else if (!strstr(name, "s--")) /* the cache's datasets-- and spaces-- */
            ok = add_placed(names, path, name, arena, err);
    }
    return ok;
}

bool hub_prepared_files(const char *path, const char *cache_dir, struct listing *out,
                        struct arena *arena, struct error *err)
{
    struct listing files = {0};
    struct digest digest;
    struct error damage;

    if (!listing_of_folder(&files, cache_dir, 0, arena, err))
        return false;

    /* Nothing is prepared from weights that cannot be read. */
    CLEANUP(checkpoint)
    struct checkpoint *checkpoint = files.count > 0 ? checkpoint_open(path, &damage) : NULL;
    if (!checkpoint)
        return true;
    if (!checkpoint_digest(checkpoint, cache_dir, &digest, err))
        return false;
    for (size_t i = 0; i < files.count; i++) {
        struct listed file = files.files[i];

        if (!str_starts_with(str_of(file.path), str_of(digest.hex)))
            continue;
        file.path = hub_path(arena, err, "%s/%s", cache_dir, file.path);
        if (!file.path || !listing_add(out, file, arena, err))
            return false;
    }
    return true;
}
