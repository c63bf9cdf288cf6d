/* checkpoint read PATH [TENSOR...]  prints the digest, metadata and tensors (in hex) as JSON
 * checkpoint damage FILE            parses every prefix of a file, and seeded corruptions of it
 * checkpoint starve PATH            opens it with each allocation failing in turn */
#include "weights/checkpoint.h"
#include "base/file.h"
#include "base/random.h"
#include "weights/gguf.h"
#include "weights/safetensors.h"

#include <assert.h>
#include <stdlib.h>

enum { CORRUPTIONS = 20000 };

/* A row at a time, as a pass does. */
static float *decode(const struct tensor *tensor, struct error *err)
{
    float *values = mem_alloc(tensor->count, sizeof *values, err);
    size_t row = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 1;

    for (size_t first = 0; values && first < tensor->count; first += row)
        tensor_decode(tensor, first, row, values + first);
    return values;
}

static bool fetches_the_same(const struct tensor *tensor, const float *values, struct error *err)
{
    CLEANUP(mem) float *fetched = mem_alloc(tensor->count, sizeof *fetched, err);

    tensor_fetch(tensor, 0, tensor->count, fetched);
    return memcmp(fetched, values, tensor->count * sizeof *values) == 0;
}

static json_t *tensor_json(const struct tensor *tensor, struct error *err)
{
    CLEANUP(mem) float *values = tensor->type == TENSOR_OTHER ? NULL : decode(tensor, err);
    CLEANUP(buffer) struct buffer hex = {0};
    json_t *shape = json_array();

    assert(!values || fetches_the_same(tensor, values, err));
    for (size_t i = 0; i < tensor->rank; i++)
        json_array_append_new(shape, json_integer((json_int_t)tensor->shape[i]));
    for (size_t i = 0; values && i < tensor->count * sizeof *values; i++)
        buffer_printf(&hex, "%02x", ((const unsigned char *)values)[i]);
    return json_pack("{ss so ss?}", "type", tensor->type_name, "shape", shape, "values", hex.data);
}

static json_t *array_json(const struct gguf_array *array)
{
    json_t *items = json_array();

    for (size_t i = 0; i < array->count; i++)
        json_array_append_new(
            items, array->strings ? json_stringn(array->strings[i].data, array->strings[i].length)
                                  : json_real(gguf_number(array, i)));
    return items;
}

static bool print_checkpoint(const char *path, char **names, struct error *err)
{
    CLEANUP(checkpoint) struct checkpoint *checkpoint = checkpoint_open(path, err);
    struct digest digest;

    if (!checkpoint || !checkpoint_digest(checkpoint, getenv("UMPIRE_CACHE"), &digest, err))
        return false;

    const struct gguf *gguf = checkpoint_gguf(checkpoint);
    CLEANUP(json)
    json_t *out =
        json_pack("{ss sO?}", "digest", digest.hex, "metadata", gguf ? gguf_metadata(gguf) : NULL);

    for (; *names; names++) {
        const struct tensor *tensor = checkpoint_find(checkpoint, *names);
        const struct gguf_array *array = gguf ? gguf_array(gguf, *names) : NULL;

        json_object_set_new(out, *names,
                            tensor  ? tensor_json(tensor, err)
                            : array ? array_json(array)
                                    : json_null());
    }
    return json_dumpf(out, stdout, 0) == 0;
}

/* Whether the bytes parse. They are copied to a block of their own size, for the sanitizer. */
static bool parses(struct str original, const char *name)
{
    struct error err = {0};
    CLEANUP(mem) char *copy = mem_alloc(original.length, 1, &err);
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(gguf) struct gguf *gguf = NULL;
    struct str bytes = {memcpy(copy, original.data, original.length), original.length};
    struct tensor_list list = {0};
    bool ok;

    if (str_ends_with(str_of(name), STR(".gguf"))) {
        ok = (gguf = gguf_parse(bytes, name, &err)) != NULL;
        list = ok ? gguf_tensors(gguf) : list;
    } else {
        ok = safetensors_parse(bytes, name, &list, &arena, &err);
    }
    assert(ok || (err.kind == ERR_MODEL && str_starts_with(str_of(err.message), str_of(name))));

    for (size_t i = 0; ok && i < list.count; i++) {
        const char *start = list.items[i].data;

        assert(start >= copy && list.items[i].size <= (size_t)(copy + bytes.length - start));
        if (list.items[i].type != TENSOR_OTHER)
            mem_free(decode(&list.items[i], &err));
    }
    return ok;
}

static void corrupt(char *bytes, size_t length, uint64_t *seed)
{
    static const uint64_t edges[] = {0,          1,          9,         INT32_MAX,
                                     UINT32_MAX, 1ull << 61, INT64_MAX, UINT64_MAX};
    size_t place = random_below(seed, length - sizeof *edges);

    switch (random_below(seed, 3)) {
    case 0:
        bytes[place] = (char)(bytes[place] ^ 1 << random_below(seed, 8));
        break;
    case 1:
        bytes[place] = "0123456789-,[]"[random_below(seed, 14)];
        break;
    default:
        memcpy(bytes + place, &edges[random_below(seed, COUNT_OF(edges))],
               4 << random_below(seed, 2));
    }
}

static bool damage(const char *path, struct error *err)
{
    CLEANUP(buffer) struct buffer file = {0}, changed = {0};
    size_t shortest = 0, refused = 0;
    uint64_t seed = 1;

    if (!file_read(path, 1 << 20, &file, err))
        return false;
    while (shortest <= file.length && !parses((struct str){file.data, shortest}, path))
        shortest++;
    for (size_t i = 0; i < CORRUPTIONS; i++) {
        buffer_clear(&changed);
        buffer_add(&changed, buffer_str(&file));
        for (size_t count = 1 + random_below(&seed, 3); count > 0; count--)
            corrupt(changed.data, changed.length, &seed);
        refused += !parses(buffer_str(&changed), path);
    }
    printf("{\"shortest\": %zu, \"refused\": %g}\n", shortest, (double)refused / CORRUPTIONS);
    return true;
}

static bool starve(const char *path, struct error *err)
{
    size_t live = mem_live_blocks();

    for (long allowed = 0;; allowed++) {
        mem_fail_after(allowed, true);

        struct checkpoint *checkpoint = checkpoint_open(path, err);
        bool opened = checkpoint != NULL;

        mem_fail_after(-1, false);
        checkpoint_destroy(checkpoint);
        assert(mem_live_blocks() == live);
        if (opened)
            return printf("%ld\n", allowed) > 0;
    }
}

int main(int argc, char **argv)
{
    struct error err = {0};

    if (argc < 3)
        return 2;
    json_setup();
    if (strcmp(argv[1], "read") == 0     ? print_checkpoint(argv[2], argv + 3, &err)
        : strcmp(argv[1], "damage") == 0 ? damage(argv[2], &err)
                                         : starve(argv[2], &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
