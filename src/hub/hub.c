#include "hub/hub.h"

#include "base/file.h"
#include "hub/cache.h"
#include "hub/pull.h"
#include "weights/shards.h"

enum effort { ONLY_LOOK, PULL_IF_MISSING, REFRESH };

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

static bool find_files(const struct hub_source *source, const struct hub_options *options,
                       enum effort effort, const char **path, struct arena *arena,
                       struct error *err)
{
    const char *offline = hub_offline_switch(options);

    if (source->path) {
        *path = model_at(source->path, arena, err);
        return *path;
    }
    if (effort != REFRESH && !cache_find(source, path, arena, err))
        return false;
    if (*path || effort == ONLY_LOOK)
        return true;
    if (offline && effort == REFRESH)
        return fail(err, ERR_IO, "cannot refresh %s, since %s is set", source->name, offline);
    if (offline)
        return fail(err, ERR_IO,
                    "%s is not in %s, and %s forbids a download. Run `umpire pull %s` with a "
                    "network, or give the path of its folder",
                    source->name, source->models_dir, offline, source->name);
    *path = pull_model(source, options, effort == REFRESH, arena, err);
    return *path || fail_within(err, "cannot pull %s", source->name);
}

static bool locate(const char *model, const struct hub_options *options, enum effort effort,
                   struct located *out, struct arena *arena, struct error *err)
{
    struct hub_source source;

    *out = (struct located){0};
    if (!hub_source_of(model, options, &source, arena, err) ||
        !find_files(&source, options, effort, &out->path, arena, err))
        return false;
    out->entry = source.entry;
    if (out->entry || !out->path)
        return true;

    const char *cache_dir = hub_prepared_dir(options, arena, err);
    return cache_dir &&
           catalogue_recognise(catalogue_get(err), out->path, cache_dir, &out->entry, err);
}

bool hub_locate(const char *model, const struct hub_options *options, struct located *out,
                struct arena *arena, struct error *err)
{
    return locate(model, options, PULL_IF_MISSING, out, arena, err);
}

bool hub_find(const char *model, const struct hub_options *options, struct located *out,
              struct arena *arena, struct error *err)
{
    return locate(model, options, ONLY_LOOK, out, arena, err);
}

bool hub_refresh(const char *model, const struct hub_options *options, struct located *out,
                 struct arena *arena, struct error *err)
{
    return locate(model, options, REFRESH, out, arena, err);
}
