/* The weights come last, so a snapshot that has them is whole. */
#include "hub/pull.h"

#include "base/file.h"
#include "family/model.h"
#include "hub/cache.h"
#include "hub/download.h"
#include "hub/shared_blob.h"
#include "hub/snapshot.h"
#include "hub/tree.h"
#include "hub/verify.h"
#include "weights/shards.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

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
    return !*here || !p->verify || verify_file(path, file->hash, NULL, here, p->err);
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

static char *receipt_path(const struct pull *p, const struct listed *file)
{
    return hub_path(p->arena, p->err, "%s/" RECEIPTS_FOLDER "/%s", p->source->folder, file->hash);
}

/* Repairing another program's file writes no receipt, so `rm` will still keep it. */
static bool begin_blob(const struct pull *p, char *blob, const struct listed *file)
{
    return file_exists(blob) || (write_small_file(receipt_path(p, file), file->path, p->err) &&
                                 create_parent(blob, p->err));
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
    struct shared_blob damaged;
    uint64_t freed = 0;

    shared_blob_find(p->source->models_dir, blob, &damaged);
    return job.url && job.label && begin_blob(p, blob, file) &&
           download_file(p->client, &job, p->err) && shared_blob_release(&damaged, &freed, p->err);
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

/* Whether the hub has the files, and the disk has room for them. */
static bool check_files(const struct pull *p, const char *const *paths, size_t count)
{
    double needed = 0, room = (double)places_disk_free(p->source->folder);

    for (size_t i = 0; i < count; i++) {
        const struct listed *file = listing_find(&p->files, paths[i]);

        if (!file)
            return fail(p->err, ERR_MODEL, "it lacks %s", paths[i]);
        if (!verify_is_hash(file->hash))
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
    return true;
}

static bool fetch_files(const struct pull *p, const char *const *paths, size_t count)
{
    if (!check_files(p, paths, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fetch_file(p, listing_find(&p->files, paths[i])))
            return fail_within(p->err, "%s", paths[i]);
    return true;
}

static bool fetch_one(const struct pull *p, const char *path)
{
    return fetch_files(p, &path, 1);
}

/* Messages about the model name its place in the cache, which tells the user nothing here. */
static bool check_supported(const struct pull *p, const char *path)
{
    struct model_options how = {.settings = p->options->settings,
                                .allows_bare_encoder = p->options->allows_bare_encoder};
    struct error why_not;

    if (model_check_supported(path, &how, &why_not))
        return true;

    const char *cause = why_not.message;
    if (str_starts_with(str_of(cause), str_of(path)) && strchr(":/", cause[strlen(path)]))
        cause += strlen(path) + strspn(cause + strlen(path), ":/ ");
    return fail(p->err, why_not.kind, "%s", cause);
}

/* A GGUF's name does not show all its tensor types, nor its architecture. Its header does. */
static bool check_header(const struct pull *p, const struct listed *file)
{
    char *blob = hub_path(p->arena, p->err, "%s/blobs/%s", p->source->folder, file->hash);
    const char *partial = blob ? hub_path(p->arena, p->err, "%s" PARTIAL_SUFFIX, blob) : NULL;
    const char *url = client_file_url(p->client, p->commit, file->path, p->arena, p->err);
    const char *receipt = receipt_path(p, file);
    CLEANUP(cache_lock) struct cache_lock lock = {-1};
    struct stat status;

    if (!partial || !url || !receipt)
        return false;
    if (file->size <= 2ULL * MODEL_GGUF_HEADER_BYTES || file_exists(blob))
        return true;
    if (!cache_lock_take(&lock, p->source, file->hash, p->arena, p->err))
        return false;
    if (file_exists(blob) ||
        (stat(partial, &status) == 0 && (uint64_t)status.st_size >= file->size))
        return true; /* an earlier pull got past this check */

    bool ok = begin_blob(p, blob, file) &&
              download_head(p->client, url, MODEL_GGUF_HEADER_BYTES, partial, p->err) &&
              check_supported(p, partial);

    unlink(partial);
    unlink(receipt);
    return ok;
}

static bool pull_gguf(const struct pull *p)
{
    const struct listed *file = listing_pick_gguf(&p->files, p->source->quantisation, p->err);
    struct shards parts;

    if (!file || !shards_of_gguf(file->path, &parts, p->arena, p->err) ||
        !check_files(p, parts.names, parts.count))
        return false;
    for (size_t i = 0; i < parts.count; i++)
        if (!check_header(p, listing_find(&p->files, parts.names[i])))
            return fail_within(p->err, "%s", parts.names[i]);
    return fetch_files(p, parts.names, parts.count);
}

static bool pull_safetensors(const struct pull *p)
{
    const struct catalogue_entry *entry = p->source->entry;
    const struct listed *whole = listing_find(&p->files, SAFETENSORS_FILE);
    bool is_pinned = entry && entry->sha256;
    struct listing small = {0};
    struct shards shards;

    if (is_pinned && (!whole || strcmp(whole->hash, entry->sha256) != 0))
        return fail(p->err, ERR_MODEL,
                    "the hub lists other weights than the catalogue's (SHA-256 %s). Check "
                    "HF_ENDPOINT, or ask for %s@main to take what it has",
                    entry->sha256, entry->repository);
    if (!listing_find(&p->files, "tokenizer.json") && !listing_find(&p->files, "vocab.txt") &&
        !listing_find(&p->files, "tokenizer/tokenizer.json"))
        return fail(
            p->err, ERR_MODEL,
            "it has no tokenizer.json. Load it with transformers, write it to a folder with "
            "save_pretrained() and give that folder's path");

    if (!snapshot_small_files(&p->files, &small, p->arena, p->err))
        return false;
    for (size_t i = 0; i < small.count; i++)
        if (!fetch_one(p, small.files[i].path))
            return false;

    /* With the weights here already there is nothing to spare, and loading gives the same error. */
    bool has_weights = whole && verify_is_hash(whole->hash) && bytes_missing(p, whole) == 0;
    if (!is_pinned && !has_weights && !check_supported(p, p->snapshot))
        return false;
    if (whole)
        return fetch_one(p, SAFETENSORS_FILE);

    const char *index = hub_path(p->arena, p->err, "%s/" SAFETENSORS_INDEX, p->snapshot);
    return index && fetch_one(p, SAFETENSORS_INDEX) &&
           shards_of_index(index, &shards, p->arena, p->err) &&
           fetch_files(p, shards.names, shards.count);
}

/* Spares the user gigabytes of a file that would then be refused. */
static bool check_quantisation(const char *name, struct error *err)
{
    static const char *const unread[] = {"TQ", "Q1_", "NVFP4"};

    for (size_t i = 0; name && i < COUNT_OF(unread); i++)
        if (strncasecmp(name, unread[i], strlen(unread[i])) == 0 && !strchr(name, '.'))
            return fail(err, ERR_MODEL,
                        "%s is not a quantisation that umpire reads; try Q8_0, Q6_K, Q5_K_M or "
                        "Q4_K_M",
                        name);
    return true;
}

const char *pull_model(const struct hub_source *source, const char *commit,
                       const struct hub_options *options, bool verify, struct listing *tree,
                       struct arena *arena, struct error *err)
{
    CLEANUP(client) struct client *client = client_create(source, CLIENT_PATIENT, err);
    struct pull p = {source, options, verify, client, .arena = arena, .err = err};
    const char *revision = source->entry ? source->entry->revision : source->revision;

    if (!client || !check_quantisation(source->quantisation, err))
        return NULL;
    if (commit || !revision)
        revision = commit ? commit : "main";

    bool is_commit = hub_is_hex(revision, COMMIT_LENGTH);
    p.commit = is_commit ? revision : client_commit(client, revision, arena, err);
    if (!p.commit || !client_list(client, p.commit, &p.files, arena, err))
        return NULL;
    p.snapshot = hub_path(arena, err, "%s/snapshots/%s", source->folder, p.commit);
    if (!p.snapshot)
        return NULL;
    if (!(source->quantisation || !listing_has_safetensors(&p.files) ? pull_gguf
                                                                     : pull_safetensors)(&p))
        return NULL;
    tree_write(source, p.commit, &p.files);
    *tree = p.files;
    if (is_commit)
        return p.commit;

    char *ref = hub_path(arena, err, "%s/refs/%s", source->folder, revision);
    return write_small_file(ref, p.commit, err) ? p.commit : NULL;
}

bool pull_tree(const struct hub_source *source, const char *commit, struct listing *tree,
               struct arena *arena)
{
    struct error ignored;
    CLEANUP(client) struct client *client = client_create(source, CLIENT_BRIEF, &ignored);

    if (!client || !client_list(client, commit, tree, arena, &ignored))
        return false;
    tree_write(source, commit, tree);
    return true;
}
