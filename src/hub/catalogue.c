#include "hub/catalogue.h"

#include "base/embedded.h"
#include "base/fields.h"
#include "base/mem.h"
#include "weights/digest.h"
#include "weights/shards.h"

#include <pthread.h>
#include <strings.h>
#include <sys/stat.h>

#define CATALOGUE_FILE "catalogue.json"

static bool read_entry(struct catalogue_entry *entry, const char *name, const json_t *object,
                       const json_t *families, struct error *err)
{
    struct fields f = fields_of(object, name, ERR_MODEL, err);

    *entry = (struct catalogue_entry){
        .name = name,
        .description = field_string(&f, "description"),
        .release_date = field_string_or(&f, "release_date", NULL),
        .languages = field_array(&f, "languages"),
        .settings = field_object(&f, "settings"),
        .temperatures = field_object(&f, "temperatures"),
        .family = field_string(&f, "family"),
        .repository = field_string(&f, "repository"),
        .revision = field_string_or(&f, "revision", "main"),
        .licence = field_string(&f, "licence"),
        .sha256 = field_string_or(&f, "sha256", NULL),
        .trained_on = field_string_or(&f, "trained_on", NULL),
        .bytes = field_size(&f, "bytes", 1, SIZE_MAX),
        .parameters = field_size(&f, "million_parameters", 1, 1000000) * 1000000,
        .expert_parameters = field_size_or(&f, "million_in_experts", 1, 1000000, 0) * 1000000,
        .proof = (int)field_size(&f, "proof", 0, 3),
    };
    entry->files = json_object_get(families, entry->family);
    return f.ok;
}

static bool parse(struct catalogue *out, struct error *err)
{
    CLEANUP(json)
    json_t *root = json_parse(embedded_find(embedded_models, CATALOGUE_FILE)->content,
                              CATALOGUE_FILE, ERR_MODEL, err);
    json_t *models = json_object_get(root, "models"), *object;
    CLEANUP(mem) struct catalogue_entry *entries = NULL;
    const char *name;
    size_t count = 0;

    entries = root ? mem_alloc(json_object_size(models), sizeof *entries, err) : NULL;
    if (!entries)
        return false;
    json_object_foreach (models, name, object)
        if (!read_entry(&entries[count++], name, object, json_object_get(root, "families"), err))
            return fail_within(err, CATALOGUE_FILE);
    *out = (struct catalogue){TAKE(entries), count, TAKE(root)};
    return true;
}

const struct catalogue *catalogue_get(struct error *err)
{
    /* Not pthread_once(), which could not try again after memory ran out. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct catalogue catalogue;

    pthread_mutex_lock(&lock);
    bool ok = catalogue.root || parse(&catalogue, err);
    pthread_mutex_unlock(&lock);
    return ok ? &catalogue : NULL;
}

const json_t *hub_builtin_profiles(struct error *err)
{
    const struct catalogue *catalogue = catalogue_get(err);

    return catalogue ? json_object_get(catalogue->root, "profiles") : NULL;
}

const struct catalogue_entry *catalogue_by_name(const struct catalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (strcmp(catalogue->entries[i].name, name) == 0)
            return &catalogue->entries[i];
    return NULL;
}

const struct catalogue_entry *catalogue_by_repository(const struct catalogue *catalogue,
                                                      const char *repository)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (strcasecmp(catalogue->entries[i].repository, repository) == 0) /* as the hub does */
            return &catalogue->entries[i];
    return NULL;
}

bool catalogue_recognise(const struct catalogue *catalogue, const char *folder,
                         const char *cache_dir, const struct catalogue_entry **out,
                         struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/" SAFETENSORS_FILE, folder);
    struct digest digest = {""};
    struct digest_file_stamp stamp;
    struct stat status;

    *out = NULL;
    if (!path || stat(path, &status) != 0)
        return path;
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct catalogue_entry *entry = &catalogue->entries[i];

        if (!entry->sha256 || entry->bytes != (uint64_t)status.st_size)
            continue;
        if (!digest_file_stamp(path, &stamp, err) ||
            !digest_file(path, &stamp, cache_dir, &digest, err))
            return false;
        if (strcmp(digest.hex, entry->sha256) == 0)
            *out = entry;
    }
    return true;
}
