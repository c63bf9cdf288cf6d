#include "weights/checkpoint.h"

#include "weights/digest.h"
#include "weights/gguf.h"
#include "weights/mapped_file.h"
#include "weights/safetensors.h"
#include "weights/shards.h"

#include <stdlib.h>

struct shard {
    const char *path;
    struct digest_file_stamp stamp;
    struct digest digest;
    struct mapped_file file;
    struct gguf *gguf;
    struct tensor_list tensors;
};

struct checkpoint {
    struct arena arena;
    const char *path;
    struct shard *shards;
    size_t shard_count;
    const struct tensor **by_name;
    size_t tensor_count;
    size_t *searches; /* only in an empty one */
};

static bool list_folder(const char *folder, struct shards *out, struct arena *arena,
                        struct error *err)
{
    static const char *const single[] = {SAFETENSORS_FILE};
    CLEANUP(mem) char *whole = mem_printf(err, "%s/" SAFETENSORS_FILE, folder);
    CLEANUP(mem) char *index = mem_printf(err, "%s/" SAFETENSORS_INDEX, folder);
    CLEANUP(mem) char *pickle = mem_printf(err, "%s/pytorch_model.bin", folder);

    if (!whole || !index || !pickle)
        return false;
    if (file_exists(whole)) {
        *out = (struct shards){arena_copy(arena, single, 1, sizeof *single, err), 1};
        return out->names;
    }
    if (file_exists(index))
        return shards_of_index(index, out, arena, err);
    return fail(err, ERR_MODEL, "%s has no " SAFETENSORS_FILE "%s", folder,
                file_exists(pickle)
                    ? "; pytorch_model.bin is a pickle, which is not read: load the "
                      "model in Python and write it again with save_pretrained()"
                    : " and no " SAFETENSORS_INDEX);
}

/* `folder` is NULL for a GGUF, whose name is already a path. */
static bool shard_open(struct shard *shard, const char *folder, const char *name,
                       struct arena *arena, struct error *err)
{
    CLEANUP(mem)
    char *path = mem_printf(err, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);

    shard->path = path ? arena_str(arena, str_of(path), err) : NULL;
    if (!shard->path || !digest_file_stamp(path, &shard->stamp, err) ||
        !mapped_file_open(&shard->file, path, err))
        return false;

    struct str bytes = mapped_file_bytes(&shard->file);
    if (str_starts_with(bytes, STR("version https://git-lfs")))
        return fail(err, ERR_MODEL, "%s is only a Git LFS pointer; run `git lfs pull` there", path);
    if (folder)
        return safetensors_parse(bytes, path, &shard->tensors, arena, err);
    shard->gguf = gguf_parse(bytes, path, err);
    if (shard->gguf)
        shard->tensors = gguf_tensors(shard->gguf);
    return shard->gguf;
}

static int by_name(const void *left, const void *right)
{
    const struct tensor *const *a = left, *const *b = right;

    return strcmp((*a)->name, (*b)->name);
}

static bool index_tensors(struct checkpoint *c, struct error *err)
{
    size_t count = 0;

    for (size_t i = 0; i < c->shard_count; i++)
        count += c->shards[i].tensors.count;
    c->by_name = arena_alloc(&c->arena, count, sizeof *c->by_name, err);
    if (!c->by_name)
        return false;
    for (size_t i = 0; i < c->shard_count; i++) {
        for (size_t j = 0; j < c->shards[i].tensors.count; j++) {
            struct tensor *tensor = &c->shards[i].tensors.items[j];

            tensor->file = &c->shards[i].file.mapping;
            c->by_name[c->tensor_count++] = tensor;
        }
    }

    qsort(c->by_name, count, sizeof *c->by_name, by_name);
    for (size_t i = 1; i < count; i++)
        if (by_name(&c->by_name[i - 1], &c->by_name[i]) == 0)
            return fail(err, ERR_MODEL, "%s has two tensors named %.120s", c->path,
                        c->by_name[i]->name);
    return true;
}

struct checkpoint *checkpoint_open(const char *path, struct error *err)
{
    CLEANUP(checkpoint) struct checkpoint *c = mem_alloc(1, sizeof *c, err);
    struct str name = str_of(path);
    const char *folder = folder_exists(path) ? path : NULL;
    struct shards files = {0};

    if (!c || !(folder ? list_folder(folder, &files, &c->arena, err)
                       : shards_of_gguf(path, &files, &c->arena, err)))
        return NULL;
    c->path = arena_str(&c->arena, name, err);
    c->shards = arena_alloc(&c->arena, files.count, sizeof *c->shards, err);
    if (!c->path || !c->shards)
        return NULL;
    for (size_t i = 0; i < files.count; i++)
        if (!shard_open(&c->shards[c->shard_count++], folder, files.names[i], &c->arena, err))
            return NULL;
    return index_tensors(c, err) ? TAKE(c) : NULL;
}

static bool read_header(struct shard *shard, const char *path, struct error *err)
{
    if (!mapped_file_open(&shard->file, path, err) ||
        !gguf_parse_header(mapped_file_bytes(&shard->file), path, &shard->gguf, err))
        return false;

    struct tensor_list list = shard->gguf ? gguf_tensors(shard->gguf) : (struct tensor_list){0};

    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].type == TENSOR_OTHER)
            return fail(err, ERR_MODEL, "%s: the tensor %s is of type %s, which is not supported",
                        path, list.items[i].name, list.items[i].type_name);
    return true;
}

struct checkpoint *checkpoint_open_empty(const char *path, struct error *err)
{
    CLEANUP(checkpoint) struct checkpoint *c = mem_alloc(1, sizeof *c, err);

    if (!c)
        return NULL;
    c->path = arena_str(&c->arena, str_of(path), err);
    c->shards = arena_alloc(&c->arena, 1, sizeof *c->shards, err);
    c->searches = arena_alloc(&c->arena, 1, sizeof *c->searches, err);
    if (!c->path || !c->shards || !c->searches)
        return NULL;
    c->shard_count = 1;
    return folder_exists(path) || read_header(c->shards, path, err) ? TAKE(c) : NULL;
}

size_t checkpoint_searches(const struct checkpoint *checkpoint)
{
    return checkpoint->searches ? *checkpoint->searches : 0;
}

void checkpoint_destroy(struct checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        gguf_destroy(checkpoint->shards[i].gguf);
        mapped_file_cleanup(&checkpoint->shards[i].file);
    }
    arena_cleanup(&checkpoint->arena);
    mem_free(checkpoint);
}

const char *checkpoint_path(const struct checkpoint *checkpoint)
{
    return checkpoint->path;
}

size_t checkpoint_size(const struct checkpoint *checkpoint)
{
    size_t size = 0;

    for (size_t i = 0; i < checkpoint->shard_count; i++)
        size += checkpoint->shards[i].file.mapping.size;
    return size;
}

const struct tensor *checkpoint_find(const struct checkpoint *checkpoint, const char *name)
{
    if (checkpoint->searches) {
        ++*checkpoint->searches;
        return NULL;
    }

    const struct tensor *wanted = &(struct tensor){.name = name};
    const struct tensor *const *found =
        bsearch(&wanted, checkpoint->by_name, checkpoint->tensor_count, sizeof wanted, by_name);

    return found ? *found : NULL;
}

const struct tensor *checkpoint_tensor(const struct checkpoint *checkpoint, size_t index)
{
    return index < checkpoint->tensor_count ? checkpoint->by_name[index] : NULL;
}

const struct gguf *checkpoint_gguf(const struct checkpoint *checkpoint)
{
    return checkpoint->shards[0].gguf;
}

bool checkpoint_digest(struct checkpoint *checkpoint, const char *cache_dir, struct digest *out,
                       struct error *err)
{
    CLEANUP(sha256) struct sha256 all = sha256_begin();

    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        struct shard *shard = &checkpoint->shards[i];

        if (!digest_file(shard->path, &shard->stamp, cache_dir, out, err))
            return false;
        shard->digest = *out;
        sha256_add_field(&all, str_of(out->hex));
    }
    return checkpoint->shard_count == 1 || sha256_end(&all, out, err);
}

static bool has_its_digest(const void *context)
{
    const struct shard *shard = context;
    struct sha256 hash = sha256_begin();
    struct digest now;
    struct error ignored;

    sha256_add(&hash, shard->file.mapping.data, shard->file.mapping.size);
    return sha256_end(&hash, &now, &ignored) && strcmp(now.hex, shard->digest.hex) == 0;
}

bool checkpoint_check_intact(const struct checkpoint *checkpoint, struct error *err)
{
    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        const struct shard *shard = &checkpoint->shards[i];

        if (!mapped_file_is_intact(&shard->file, has_its_digest, shard))
            return fail(err, ERR_MODEL, "%s " MAPPED_FILE_DAMAGED, shard->path);
    }
    return true;
}
