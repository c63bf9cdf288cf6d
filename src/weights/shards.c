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

/* 0 if the path does not end as llama.cpp names a part. */
static size_t part_count(struct str path, struct str ending)
{
    if (path.length < ending.length)
        return 0;

    const char *tail = path.data + path.length - ending.length;
    for (size_t i = 0; i < ending.length; i++)
        if (ending.data[i] == '0' ? tail[i] < '0' || tail[i] > '9' : tail[i] != ending.data[i])
            return 0;
    return strtoul(strrchr(tail, '-') + 1, NULL, 10);
}

bool shards_of_gguf(const char *path, struct shards *out, struct arena *arena, struct error *err)
{
    const struct str whole = str_of(path), ending = STR("-00000-of-00000.gguf");
    size_t parts = part_count(whole, ending);

    out->count = parts > 0 ? parts : 1;
    out->names = arena_alloc(arena, out->count, sizeof *out->names, err);
    for (size_t i = 0; out->names && i < out->count; i++) {
        char *name = arena_str(arena, whole, err), number[24];

        if (!name)
            return false;
        if (parts > 0)
            memcpy(name + whole.length - ending.length, number,
                   (size_t)snprintf(number, sizeof number, "-%05zu", i + 1));
        out->names[i] = name;
    }
    return out->names;
}
