/* {"format_version": 1, "files": {PATH: {"size": N, "blob_id": SHA1, "lfs_sha256": SHA256}}} is
 * huggingface_hub's form. Ours lacks fields that it wants, and so has a folder of its own. */
#include "hub/tree.h"

#include "base/file.h"
#include "base/mem.h"

#define OWN_FOLDER ".umpire-trees"

static bool read_one(const char *path, struct listing *out, struct arena *arena, struct error *err)
{
    struct error problem = {0};
    CLEANUP(json) json_t *tree = file_exists(path) ? json_read(path, ERR_IO, &problem) : NULL;
    const char *name;
    json_t *item;

    if (problem.kind == ERR_MEMORY)
        return fail(err, ERR_MEMORY, "%s", problem.message);
    if (json_integer_value(json_object_get(tree, "format_version")) != 1)
        return true;
    json_object_foreach (json_object_get(tree, "files"), name, item) {
        const json_t *large = json_object_get(item, "lfs_sha256");
        struct listed file = {
            arena_str(arena, str_of(name), err),
            (uint64_t)json_integer_value(json_object_get(item, "size")),
            arena_str(arena, json_str(large ? large : json_object_get(item, "blob_id")), err),
        };

        if (!file.path || !file.hash || !listing_add(out, file, arena, err))
            return false;
    }
    return true;
}

bool tree_read(const struct hub_source *source, const char *commit, struct listing *out,
               struct arena *arena, struct error *err)
{
    static const char *const folders[] = {OWN_FOLDER, "trees"};

    for (size_t i = 0; i < COUNT_OF(folders) && out->count == 0; i++) {
        const char *path =
            hub_path(arena, err, "%s/%s/%s.json", source->folder, folders[i], commit);

        if (!path || !read_one(path, out, arena, err))
            return false;
    }
    return true;
}

void tree_write(const struct hub_source *source, const char *commit, const struct listing *files)
{
    struct error ignored;
    CLEANUP(json) json_t *items = json_object();

    for (size_t i = 0; i < files->count; i++) {
        const struct listed *file = &files->files[i];
        const char *key = strlen(file->hash) == COMMIT_LENGTH ? "blob_id" : "lfs_sha256";

        if (json_object_set_new(
                items, file->path,
                json_pack("{sI ss}", "size", (json_int_t)file->size, key, file->hash)))
            return;
    }

    CLEANUP(json) json_t *tree = json_pack("{si sO}", "format_version", 1, "files", items);
    CLEANUP(mem) char *text = json_dumps(tree, 0);
    CLEANUP(mem) char *folder = mem_printf(&ignored, "%s/" OWN_FOLDER, source->folder);
    CLEANUP(mem) char *path = folder ? mem_printf(&ignored, "%s/%s.json", folder, commit) : NULL;

    if (text && path && folder_create(folder, &ignored))
        file_write(path, str_of(text), &ignored);
}
