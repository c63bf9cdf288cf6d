#include "weights/file_record.h"

#include "base/mem.h"
#include "weights/mapped_file.h"

#include <stdlib.h>
#include <xxhash.h>

enum { LARGEST_FILE = 256 << 20 };

struct recorded_file {
    char *path;
    bool present;
    XXH128_canonical_t hash;
};

static _Thread_local struct file_record *current;

void file_record_use(struct file_record *record)
{
    current = record;
}

/* A tokenizer can have 30 MB, which SHA-256 would add to every start. */
static XXH128_canonical_t hash_of(struct str content)
{
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(content.data, content.length));
    return hash;
}

bool file_record_note(const char *path, const struct str *content, struct error *err)
{
    struct file_record *r = current;

    if (!r)
        return true;
    for (size_t i = 0; i < r->count; i++)
        if (strcmp(r->files[i].path, path) == 0)
            return true;
    if (!mem_reserve(&r->files, &r->capacity, r->count + 1, sizeof *r->files, err))
        return false;
    r->files[r->count] = (struct recorded_file){mem_strdup(path, err), content != NULL,
                                                hash_of(content ? *content : STR(""))};
    return r->files[r->count++].path;
}

bool file_record_read(const char *path, bool optional, struct buffer *out, struct error *err)
{
    if (optional && !file_exists(path))
        return file_record_note(path, NULL, err);
    return file_read(path, LARGEST_FILE, out, err) &&
           file_record_note(path, &(struct str){out->data, out->length}, err);
}

bool file_record_read_json(const char *path, bool optional, json_t **out, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    *out = NULL;
    if (optional && !file_exists(path))
        return file_record_note(path, NULL, err);
    return file_record_read(path, false, &text, err) &&
           (*out = json_parse(buffer_str(&text), path, ERR_MODEL, err));
}

static int by_path(const void *left, const void *right)
{
    const struct recorded_file *a = left, *b = right;

    return strcmp(a->path, b->path);
}

bool file_record_digest(struct file_record *record, const char *folder, struct str embedded,
                        struct digest *out, struct error *err)
{
    struct sha256 all = sha256_begin();
    XXH128_canonical_t first = hash_of(embedded);

    sha256_add(&all, &first, sizeof first);
    if (record->count > 0)
        qsort(record->files, record->count, sizeof *record->files, by_path);
    for (size_t i = 0; i < record->count; i++) {
        const struct recorded_file *file = &record->files[i];
        const char *name = file->path;

        if (str_starts_with(str_of(name), str_of(folder)))
            name += strlen(folder);
        if (file->present) {
            sha256_add_field(&all, str_of(name + strspn(name, "/")));
            sha256_add(&all, &file->hash, sizeof file->hash);
        }
    }
    return sha256_end(&all, out, err);
}

static bool is_unchanged(const struct recorded_file *file)
{
    CLEANUP(mapped_file) struct mapped_file now = {0};
    struct error ignored;

    if (!file->present)
        return !file_exists(file->path);
    if (!mapped_file_open(&now, file->path, &ignored))
        return false;

    XXH128_canonical_t hash = hash_of(mapped_file_bytes(&now));

    return memcmp(&hash, &file->hash, sizeof hash) == 0;
}

bool file_record_is_unchanged(const struct file_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (!is_unchanged(&record->files[i]))
            return false;
    return true;
}

void file_record_cleanup(struct file_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        mem_free(record->files[i].path);
    mem_free(record->files);
    *record = (struct file_record){0};
}
