#include "hub/listing.h"

#include "base/buffer.h"
#include "base/mem.h"
#include "hub/places.h"
#include "weights/shards.h"

#include <dirent.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

bool listing_add(struct listing *listing, struct listed file, struct arena *arena,
                 struct error *err)
{
    if (listing->count == listing->capacity) {
        size_t capacity = 2 * listing->capacity + 16;
        struct listed *files = arena_alloc(arena, capacity, sizeof *files, err);

        if (!files)
            return false;
        if (listing->files)
            memcpy(files, listing->files, listing->count * sizeof *files);
        listing->files = files;
        listing->capacity = capacity;
    }
    listing->files[listing->count++] = file;
    return true;
}

const struct listed *listing_find(const struct listing *listing, const char *path)
{
    for (size_t i = 0; i < listing->count; i++)
        if (strcmp(listing->files[i].path, path) == 0)
            return &listing->files[i];
    return NULL;
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct listed *)left)->path, ((const struct listed *)right)->path);
}

bool listing_of_names(struct listing *listing, const char *folder, struct arena *arena,
                      struct error *err)
{
    DIR *stream = opendir(folder);
    const struct dirent *item;
    bool ok = true;

    if (!stream)
        return true;
    while (ok && (item = readdir(stream))) {
        if (item->d_name[0] == '.')
            continue;

        const char *name = arena_str(arena, str_of(item->d_name), err);
        ok = name && listing_add(listing, (struct listed){name}, arena, err);
    }
    closedir(stream);
    if (listing->files)
        qsort(listing->files, listing->count, sizeof *listing->files, by_path);
    return ok;
}

/* The listed paths leave out the first `skipped` bytes. */
static bool walk(struct listing *listing, const char *folder, size_t skipped, int depth,
                 struct arena *arena, struct error *err)
{
    struct listing names = {0};
    bool ok = listing_of_names(&names, folder, arena, err);

    for (size_t i = 0; ok && i < names.count; i++) {
        const char *path = hub_path(arena, err, "%s/%s", folder, names.files[i].path);
        struct stat status;

        if (!path)
            return false;
        if (stat(path, &status) != 0)
            continue;
        if (S_ISREG(status.st_mode))
            ok = listing_add(listing, (struct listed){path + skipped, (uint64_t)status.st_size},
                             arena, err);
        else if (S_ISDIR(status.st_mode) && depth > 0)
            ok = walk(listing, path, skipped, depth - 1, arena, err);
    }
    return ok;
}

bool listing_of_folder(struct listing *listing, const char *folder, int depth, struct arena *arena,
                       struct error *err)
{
    return walk(listing, folder, strlen(folder) + 1, depth, arena, err);
}

bool listing_has_safetensors(const struct listing *listing)
{
    return listing_find(listing, SAFETENSORS_FILE) || listing_find(listing, SAFETENSORS_INDEX);
}

bool listing_is_gguf_model(const char *path)
{
    /* An mmproj file holds only the image encoder of the model beside it. */
    return str_ends_with(str_of(path), STR(".gguf")) && !strstr(path, "mmproj") &&
           shards_gguf_name(path).part <= 1;
}

bool listing_has_quantisation(const char *path, const char *word)
{
    struct str stem = shards_gguf_name(path).stem;
    size_t length = strlen(word);

    if (!str_ends_with(str_of(path), STR(".gguf")))
        return false;
    if (str_equal(stem, shards_gguf_name(word).stem))
        return true;
    if (stem.length < length)
        return false;

    const char *tail = stem.data + stem.length - length;
    return strncasecmp(tail, word, length) == 0 && (tail == path || strchr("-._/", tail[-1]));
}

struct str listing_quantisation_of(const char *path)
{
    struct str stem = shards_gguf_name(path).stem;
    size_t start = stem.length;

    while (start > 0 && !strchr("-./", stem.data[start - 1]))
        start--;
    return (struct str){stem.data + start, stem.length - start};
}

const struct listed *listing_pick_gguf(const struct listing *listing, const char *quantisation,
                                       struct error *err)
{
    CLEANUP(buffer) struct buffer all = {0}, matching = {0};
    const struct listed *found = NULL;
    size_t matches = 0;

    for (size_t i = 0; i < listing->count; i++) {
        const struct listed *file = &listing->files[i];

        if (!listing_is_gguf_model(file->path))
            continue;

        buffer_add(&all, all.length ? STR(", ") : STR(""));
        buffer_add(&all, listing_quantisation_of(file->path));
        if (!quantisation || listing_has_quantisation(file->path, quantisation)) {
            buffer_printf(&matching, "%s%s", matches++ ? ", " : "", file->path);
            found = file;
        }
    }
    if (matches == 1)
        return found;
    if (!buffer_check(&all, err) || !buffer_check(&matching, err))
        return NULL;
    if (!all.data)
        return fail(err, ERR_MODEL, "it has no %s",
                    quantisation ? "GGUF file" : SAFETENSORS_FILE " and no GGUF file");
    if (!quantisation)
        return fail(err, ERR_MODEL, "it has several GGUF files; choose one of: %s", all.data);
    if (matches == 0)
        return fail(err, ERR_MODEL, "it has no GGUF file for %s, only: %s", quantisation, all.data);
    return fail(err, ERR_MODEL, "%s could be several files; put one of these after the colon: %s",
                quantisation, matching.data);
}
