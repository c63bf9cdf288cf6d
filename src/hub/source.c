#include "hub/source.h"

#include "base/file.h"

#include <limits.h>
#include <stdlib.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

bool hub_is_hex(const char *text, size_t length)
{
    return strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

bool hub_is_safe_path(const char *path)
{
    for (;; path++) {
        size_t length = strspn(path, NAME_CHARACTERS "+");

        if (length == 0 || *path == '.')
            return false;
        path += length;
        if (*path != '/')
            return *path == '\0';
    }
}

/* The cache spells the slash as "--", which the hub therefore allows in no name. */
static bool is_repository(const char *id)
{
    const char *slash = strchr(id, '/');

    return slash && !strchr(slash + 1, '/') && hub_is_safe_path(id) && !strstr(id, "--");
}

/* Ends `text` at `mark`, and gives what followed; NULL if there is no mark. */
static const char *cut_at(char *text, char mark)
{
    char *place = strchr(text, mark);

    if (place)
        *place++ = '\0';
    return place;
}

static bool set_folder(struct hub_source *source, struct arena *arena, struct error *err)
{
    const char *id = source->repository, *slash = strchr(id, '/');

    source->folder = hub_path(arena, err, "%s/models--%.*s--%s", source->models_dir,
                              (int)(slash - id), id, slash + 1);
    return source->folder;
}

static bool parse_id(struct hub_source *source, const struct catalogue *catalogue,
                     struct arena *arena, struct error *err)
{
    const char *name = source->name;
    char *id = arena_str(arena, str_of(name), err);

    if (!id)
        return false;
    source->revision = cut_at(id, '@');
    source->quantisation = cut_at(id, ':');

    const struct catalogue_entry *entry = catalogue_by_name(catalogue, id);
    if (!entry && (*id == '/' || *id == '.' || str_ends_with(str_of(id), STR(".gguf"))))
        return fail(err, ERR_MODEL, "there is no folder or file %s", name);
    if (!entry && !is_repository(id))
        return fail(
            err, ERR_MODEL,
            "\"%s\" is not a catalogue name (`umpire models` lists them), a folder, a .gguf "
            "file or a hub id such as OWNER/NAME[:QUANTISATION][@REVISION]",
            name);
    if ((source->revision && !hub_is_safe_path(source->revision)) ||
        (source->quantisation && !hub_is_safe_path(source->quantisation)))
        return fail(err, ERR_MODEL,
                    "\"%s\" is not of the form OWNER/NAME[:QUANTISATION][@REVISION]", name);

    if (!entry)
        entry = catalogue_by_repository(catalogue, id);
    source->repository = entry ? entry->repository : id;
    if (!source->revision && !source->quantisation)
        source->entry = entry;
    return set_folder(source, arena, err);
}

bool hub_source_of_snapshot(const char *path, struct hub_source *out, struct arena *arena,
                            struct error *err)
{
    const char *slash = strrchr(path, '/'), *file = NULL;
    char real[PATH_MAX];

    *out = (struct hub_source){0};
    if (!folder_exists(path)) { /* a .gguf file, which is itself a link to its blob */
        file = slash ? slash + 1 : path;
        path = slash ? arena_str(arena, (struct str){path, (size_t)(file - path)}, err) : ".";
    }
    if (!path || !realpath(path, real))
        return path;

    char *top = strstr(real, "/models--"), *snapshots = top ? strchr(top + 1, '/') : NULL;
    if (!snapshots || !str_starts_with(str_of(snapshots), STR("/snapshots/")))
        return true;

    char *commit = snapshots + strlen("/snapshots/"), *owner = top + strlen("/models--");
    const char *below = cut_at(commit, '/');

    *top = *snapshots = '\0';

    const char *dashes = strstr(owner, "--");
    if (!dashes || !hub_is_hex(commit, COMMIT_LENGTH) || (below && !file))
        return true;
    out->models_dir = arena_str(arena, str_of(real), err);
    out->revision = arena_str(arena, str_of(commit), err);
    out->repository = hub_path(arena, err, "%.*s/%s", (int)(dashes - owner), owner, dashes + 2);
    out->quantisation = below ? hub_path(arena, err, "%s/%s", below, file) : file;
    if (!out->models_dir || !out->revision || !out->repository || (file && !out->quantisation))
        return false;
    out->name = hub_path(arena, err, "%s%s%s@%s", out->repository, file ? ":" : "",
                         file ? out->quantisation : "", commit);
    return out->name && set_folder(out, arena, err);
}

static bool exists(const char *path)
{
    return folder_exists(path) || file_exists(path);
}

bool hub_source_of(const char *name, const struct hub_options *options, struct hub_source *out,
                   struct arena *arena, struct error *err)
{
    const struct catalogue *catalogue = catalogue_get(err);

    *out = (struct hub_source){.name = name};
    out->models_dir = catalogue ? hub_models_dir(options, arena, err) : NULL;

    const char *placed =
        out->models_dir ? hub_path(arena, err, "%s/%s", out->models_dir, name) : NULL;
    if (!placed)
        return false;

    /* What the working folder happens to hold must not change what a catalogue name means. */
    const struct catalogue_entry *entry = catalogue_by_name(catalogue, name);
    if (!entry && exists(name)) {
        out->path = arena_str(arena, str_of(name), err);
        return out->path;
    }
    if (*name && *name != '.' && *name != '/' && exists(placed)) {
        out->path = placed;
        out->entry = entry;
        return true;
    }
    return parse_id(out, catalogue, arena, err);
}
