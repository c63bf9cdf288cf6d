/* The weights come last, so a snapshot that has them is whole. */
#include "hub/pull.h"

#include "base/file.h"
#include "base/sha256.h"
#include "hub/cache.h"
#include "hub/download.h"
#include "hub/places.h"
#include "weights/shards.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* All that any family reads beside the weights. */
static const char *const companions[] = {
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
    "encoder_config/config.json",
    "rl_agent_config.json",
    "encoder/config.json",
    "tokenizer/tokenizer.json",
    "tokenizer/tokenizer_config.json",
};

enum { SHA256_LENGTH = sizeof(struct digest) - 1 };

struct pull {
    const struct hub_source *source;
    const struct hub_options *options;
    bool verify;
    struct client *client;
    const char *commit, *snapshot;
    struct listing files;
    struct arena *arena;
    struct error *err;
};

static bool create_parent(char *path, struct error *err)
{
    char *slash = strrchr(path, '/');

    *slash = '\0';
    bool ok = folder_create(path, err);
    *slash = '/';
    return ok;
}

static bool write_small_file(char *path, const char *text, struct error *err)
{
    return path && create_parent(path, err) && file_write(path, str_of(text), err);
}

static bool is_here(const struct pull *p, const char *path, const struct listed *file, bool *here)
{
    struct stat status;

    *here = stat(path, &status) == 0 && (uint64_t)status.st_size == file->size;
    return !*here || !p->verify || download_verify(path, file->hash, here, p->err);
}

static bool link_blob(const struct pull *p, char *link, const struct listed *file)
{
    CLEANUP(buffer) struct buffer target = {0};

    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++)
        buffer_add(&target, STR("../"));
    buffer_printf(&target, "../../blobs/%s", file->hash);
    if (!buffer_check(&target, p->err) || !create_parent(link, p->err))
        return false;
    unlink(link);
    return symlink(target.data, link) == 0 ||
           fail(p->err, ERR_IO, "cannot create the link %s: %s", link, strerror(errno));
}

static bool fetch_blob(const struct pull *p, char *blob, const struct listed *file)
{
    const struct download job = {
        .url = client_file_url(p->client, p->commit, file->path, p->arena, p->err),
        .file = file,
        .path = blob,
        .label = hub_path(p->arena, p->err, "%s: %s", p->source->name, file->path),
        .progress = p->options->progress,
    };
    /* Repairing another program's file writes no receipt, so `rm` will still keep it. */
    if (!file_exists(blob) &&
        !write_small_file(
            hub_path(p->arena, p->err, "%s/" RECEIPTS_FOLDER "/%s", p->source->folder, file->hash),
            file->path, p->err))
        return false;
    return job.url && job.label && create_parent(blob, p->err) &&
           download_file(p->client, &job, p->err);
}

static bool fetch_file(const struct pull *p, const struct listed *file)
{
    char *link = hub_path(p->arena, p->err, "%s/%s", p->snapshot, file->path);
    char *blob = hub_path(p->arena, p->err, "%s/blobs/%s", p->source->folder, file->hash);
    CLEANUP(cache_lock) struct cache_lock lock = {-1};
    bool here;

    if (!link || !blob || !is_here(p, link, file, &here))
        return false;
    return here || (cache_lock_take(&lock, p->source, file->hash, p->arena, p->err) &&
                    is_here(p, blob, file, &here) && (here || fetch_blob(p, blob, file)) &&
                    link_blob(p, link, file));
}

static uint64_t bytes_missing(const struct pull *p, const struct listed *file)
{
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof path, "%s/blobs/%s", p->source->folder, file->hash);
    if (file_exists(path))
        return 0;
    snprintf(path, sizeof path, "%s/blobs/%s" PARTIAL_SUFFIX, p->source->folder, file->hash);

    uint64_t held = stat(path, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
    return held < file->size ? file->size - held : 0;
}

/* Fetches files that must all exist, after checking that they will fit. */
static bool fetch_files(const struct pull *p, const char *const *paths, size_t count)
{
    double needed = 0, room = (double)places_disk_free(p->source->folder);

    for (size_t i = 0; i < count; i++) {
        const struct listed *file = listing_find(&p->files, paths[i]);

        if (!file)
            return fail(p->err, ERR_MODEL, "it lacks %s", paths[i]);
        if (!hub_is_hex(file->hash, SHA256_LENGTH) && !hub_is_hex(file->hash, COMMIT_LENGTH))
            return fail(p->err, ERR_IO,
                        "the hub withholds the hash of %s, as it does for a gated model. Ask for "
                        "access at huggingface.co/%s and set HF_TOKEN",
                        file->path, p->source->repository);
        needed += (double)bytes_missing(p, file);
    }
    if (needed > room)
        return fail(p->err, ERR_IO,
                    "it needs %.0f MB in %s, where %.0f MB are free. Make room, or choose another "
                    "disk with --models-dir or HF_HOME",
                    needed / 1e6, p->source->models_dir, room / 1e6);
    for (size_t i = 0; i < count; i++)
        if (!fetch_file(p, listing_find(&p->files, paths[i])))
            return fail_within(p->err, "%s", paths[i]);
    return true;
}

static bool fetch_one(const struct pull *p, const char *path)
{
    return fetch_files(p, &path, 1);
}

static const char *pull_gguf(const struct pull *p)
{
    const struct listed *file = listing_pick_gguf(&p->files, p->source->quantisation, p->err);
    struct shards parts;

    if (!file || !shards_of_gguf(file->path, &parts, p->arena, p->err) ||
        !fetch_files(p, parts.names, parts.count))
        return NULL;
    return hub_path(p->arena, p->err, "%s/%s", p->snapshot, file->path);
}

static const char *pull_safetensors(const struct pull *p)
{
    const struct catalogue_entry *entry = p->source->entry;
    const struct listed *whole = listing_find(&p->files, SAFETENSORS_FILE);
    struct shards shards;

    if (entry && (!whole || strcmp(whole->hash, entry->sha256) != 0))
        return fail(p->err, ERR_MODEL,
                    "the hub lists other weights than the catalogue's (SHA-256 %s). Check "
                    "HF_ENDPOINT, or ask for %s@main to take what it has",
                    entry->sha256, entry->repository);
    if (!listing_find(&p->files, "tokenizer.json") &&
        !listing_find(&p->files, "tokenizer/tokenizer.json"))
        return fail(
            p->err, ERR_MODEL,
            "it has no tokenizer.json. Load it with transformers, write it to a folder with "
            "save_pretrained() and give that folder's path");

    for (size_t i = 0; i < COUNT_OF(companions); i++)
        if (listing_find(&p->files, companions[i]) && !fetch_one(p, companions[i]))
            return NULL;
    if (whole)
        return fetch_one(p, SAFETENSORS_FILE) ? p->snapshot : NULL;

    const char *index = hub_path(p->arena, p->err, "%s/" SAFETENSORS_INDEX, p->snapshot);
    return index && fetch_one(p, SAFETENSORS_INDEX) &&
                   shards_of_index(index, &shards, p->arena, p->err) &&
                   fetch_files(p, shards.names, shards.count)
               ? p->snapshot
               : NULL;
}

/* Spares the user gigabytes of a file that would then be refused. */
static bool check_quantisation(const char *name, struct error *err)
{
    static const char *const unread[] = {"IQ", "TQ", "Q2_", "Q3_", "MXFP4"};

    for (size_t i = 0; name && i < COUNT_OF(unread); i++)
        if (strncasecmp(name, unread[i], strlen(unread[i])) == 0 && !strchr(name, '.'))
            return fail(err, ERR_MODEL,
                        "%s is not a quantisation that umpire reads; try Q8_0, Q6_K, Q5_K_M or "
                        "Q4_K_M",
                        name);
    return true;
}

const char *pull_model(const struct hub_source *source, const struct hub_options *options,
                       bool verify, struct arena *arena, struct error *err)
{
    CLEANUP(client) struct client *client = client_create(source, err);
    struct pull p = {source, options, verify, client, .arena = arena, .err = err};
    const char *revision = source->entry ? source->entry->revision : source->revision;

    if (!client || !check_quantisation(source->quantisation, err))
        return NULL;
    if (!revision)
        revision = "main";

    bool is_commit = hub_is_hex(revision, COMMIT_LENGTH);
    p.commit = is_commit ? revision : client_commit(client, revision, arena, err);
    if (!p.commit || !client_list(client, p.commit, &p.files, arena, err))
        return NULL;
    p.snapshot = hub_path(arena, err, "%s/snapshots/%s", source->folder, p.commit);
    if (!p.snapshot)
        return NULL;

    const char *path = source->quantisation || !listing_has_safetensors(&p.files)
                           ? pull_gguf(&p)
                           : pull_safetensors(&p);
    if (!path || is_commit)
        return path;

    char *ref = hub_path(arena, err, "%s/refs/%s", source->folder, revision);
    return write_small_file(ref, p.commit, err) ? path : NULL;
}
