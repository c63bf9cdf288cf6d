#include "weights/safetensors.h"

#include "base/json.h"
#include "base/mem.h"

#include <stdint.h>
#include <stdlib.h>

enum { HEADER_LIMIT = 100000000 }; /* the format's own */

static enum tensor_type type_named(const char *name)
{
    if (strcmp(name, "F32") == 0)
        return TENSOR_F32;
    if (strcmp(name, "F16") == 0)
        return TENSOR_F16;
    return strcmp(name, "BF16") == 0 ? TENSOR_BF16 : TENSOR_OTHER;
}

/* Reads an array of at most `most` sizes. */
static bool read_sizes(const json_t *array, size_t *out, size_t most)
{
    size_t i;
    json_t *item;

    if (!json_is_array(array) || json_array_size(array) > most)
        return false;
    json_array_foreach (array, i, item) {
        if (!json_is_integer(item) || json_integer_value(item) < 0)
            return false;
        out[i] = (size_t)json_integer_value(item);
    }
    return true;
}

static bool read_tensor(struct tensor *tensor, const json_t *entry, struct str data,
                        struct arena *arena, struct error *err)
{
    const json_t *type = json_object_get(entry, "dtype"), *shape = json_object_get(entry, "shape"),
                 *offsets = json_object_get(entry, "data_offsets");
    size_t range[2] = {0};

    if (!json_is_string(type))
        return fail(err, ERR_MODEL, "it has no dtype");
    tensor->type_name = arena_str(arena, json_str(type), err);
    if (!tensor->type_name)
        return false;
    tensor->type = type_named(tensor->type_name);
    tensor->rank = json_array_size(shape);
    if (!read_sizes(shape, tensor->shape, TENSOR_MAX_RANK))
        return fail(err, ERR_MODEL, "its shape is not a list of up to %d sizes", TENSOR_MAX_RANK);
    if (!read_sizes(offsets, range, 2) || json_array_size(offsets) != 2 || range[0] > range[1])
        return fail(err, ERR_MODEL, "its data_offsets are not a start and an end");
    if (range[1] > data.length)
        return fail(err, ERR_MODEL, "it ends %zu bytes after the file, which is truncated",
                    range[1] - data.length);

    tensor->data = data.data + range[0];
    tensor->size = range[1] - range[0];
    if (!tensor_measure(tensor) || tensor->size != range[1] - range[0])
        return fail(err, ERR_MODEL, "its shape does not match its %zu bytes", range[1] - range[0]);
    return true;
}

static int by_place(const void *left, const void *right)
{
    const struct tensor *a = left, *b = right;

    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

/* The format allows neither gaps nor overlaps, so one of them shows a damaged header. */
static bool check_tiling(struct tensor_list list, struct str data, const char *name,
                         struct error *err)
{
    const char *next = data.data;

    qsort(list.items, list.count, sizeof *list.items, by_place);
    for (size_t i = 0; i < list.count; next += list.items[i++].size)
        if (list.items[i].data != next)
            return fail(err, ERR_MODEL,
                        "%s is damaged: tensor %.120s does not start where the one before it ends",
                        name, list.items[i].name);
    if (next != data.data + data.length)
        return fail(err, ERR_MODEL, "%s is damaged: %zu bytes follow its last tensor", name,
                    (size_t)(data.data + data.length - next));
    return true;
}

static json_t *read_header(struct str bytes, const char *name, struct str *data, struct error *err)
{
    uint64_t length;

    if (bytes.length <= sizeof length)
        return fail(err, ERR_MODEL, "%s is truncated: it has only %zu bytes", name, bytes.length);
    memcpy(&length, bytes.data, sizeof length);
    bytes = (struct str){bytes.data + sizeof length, bytes.length - sizeof length};
    if (length > HEADER_LIMIT || bytes.data[0] != '{')
        return fail(err, ERR_MODEL, "%s is not a safetensors file", name);
    if (length > bytes.length)
        return fail(err, ERR_MODEL, "%s is truncated: it ends within its header", name);
    *data = (struct str){bytes.data + length, bytes.length - length};
    return json_parse((struct str){bytes.data, length}, name, ERR_MODEL, err);
}

bool safetensors_parse(struct str bytes, const char *name, struct tensor_list *out,
                       struct arena *arena, struct error *err)
{
    struct str data = {0};
    CLEANUP(json) json_t *header = read_header(bytes, name, &data, err);
    const char *key;
    json_t *entry;

    if (!header)
        return false;
    json_object_del(header, "__metadata__");
    *out =
        (struct tensor_list){arena_alloc(arena, json_object_size(header), sizeof *out->items, err)};
    if (!out->items)
        return false;
    json_object_foreach (header, key, entry) {
        struct tensor *tensor = &out->items[out->count++];

        tensor->name = arena_str(arena, str_of(key), err);
        if (!tensor->name || !read_tensor(tensor, entry, data, arena, err))
            return fail_within(err, "%s: tensor %.120s", name, key);
    }
    return check_tiling(*out, data, name, err);
}
