#include "weights/shards.h"

#include "base/fields.h"
#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_plain_name(struct str name)
{
    return name.length > 0 && name.data[0] != '.' && strcspn(name.data, "/\\") == name.length;
}

bool shards_of_index(const char *index_path, struct shards *out, struct arena *arena,
                     struct error *err)
{
    CLEANUP(json) json_t *index = json_read(index_path, ERR_MODEL, err);
    json_t *map = json_object_get(index, "weight_map"), *file;
    const char *tensor;
    size_t count = 0;

    if (!index)
        return false;
    if (json_object_size(map) == 0)
        return fail(err, ERR_MODEL, "%s lists no tensors under \"weight_map\"", index_path);

    const char **names = arena_alloc(arena, json_object_size(map), sizeof *names, err);
    if (!names)
        return false;
    json_object_foreach (map, tensor, file) {
        if (!is_plain_name(json_str(file)))
            return fail(err, ERR_MODEL, "%s: the shard of %.120s must be a file in the same folder",
                        index_path, tensor);
        names[count++] = json_string_value(file);
    }
    qsort(names, count, sizeof *names, by_name);

    *out = (struct shards){names};
    for (size_t i = 0; i < count; i++) {
        if (out->count > 0 && strcmp(names[out->count - 1], names[i]) == 0)
            continue;
        names[out->count] = arena_str(arena, str_of(names[i]), err);
        if (!names[out->count++])
            return false;
    }
    return true;
}

static bool ends_like(struct str path, struct str pattern)
{
    if (path.length < pattern.length)
        return false;

    const char *tail = path.data + path.length - pattern.length;
    for (size_t i = 0; i < pattern.length; i++)
        if (pattern.data[i] == '#' ? tail[i] < '0' || tail[i] > '9' : tail[i] != pattern.data[i])
            return false;
    return true;
}

struct shards_gguf_name shards_gguf_name(const char *path)
{
    const struct str split = STR("-#####-of-#####.gguf"), whole = STR(".gguf");
    struct shards_gguf_name name = {str_of(path)};

    if (ends_like(name.stem, split)) {
        name.stem.length -= split.length;
        name.part = strtoul(path + name.stem.length + 1, NULL, 10);
        name.parts = strtoul(strrchr(path, '-') + 1, NULL, 10);
    } else if (ends_like(name.stem, whole)) {
        name.stem.length -= whole.length;
    }
    return name;
}

bool shards_of_gguf(const char *path, struct shards *out, struct arena *arena, struct error *err)
{
    struct shards_gguf_name name = shards_gguf_name(path);

    out->count = name.parts > 0 ? name.parts : 1;
    out->names = arena_alloc(arena, out->count, sizeof *out->names, err);
    for (size_t i = 0; out->names && i < out->count; i++) {
        char *part = arena_str(arena, str_of(path), err), number[24];

        if (!part)
            return false;
        if (name.parts > 0)
            memcpy(part + name.stem.length, number,
                   (size_t)snprintf(number, sizeof number, "-%05zu", i + 1));
        out->names[i] = part;
    }
    return out->names;
}
