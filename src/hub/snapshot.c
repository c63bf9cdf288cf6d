#include "hub/snapshot.h"

#include "base/file.h"
#include "base/mem.h"
#include "hub/cache.h"
#include "hub/tree.h"
#include "hub/verify.h"
#include "weights/shards.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* All that any family reads beside the weights. */
static const char *const small_files[] = {
    "config.json",
    "adapter_config.json", /* so that an adapter is refused, not ignored */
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
    "decision_config.json",
    "readout.safetensors",
    "knowline_server.py", /* never run: these two tell a KnowLine model from a chat model */
    "knowline_layout.py",
    "temperatures.json",
};
static const char *const in_place_of_tokenizer[] = {"vocab.txt", "added_tokens.json"};

struct inspection {
    const struct hub_source *source;
    const char *commit, *folder;
    struct listing here, tree;
    struct listing receipts; /* read only if there is no tree */
    bool was_pulled_whole;
    struct snapshot *out;
    struct arena *arena;
    struct error *err;
};

static bool add_listed(const struct listing *from, const char *const *names, size_t count,
                       struct listing *out, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct listed *file = listing_find(from, names[i]);

        if (file && !listing_add(out, *file, arena, err))
            return false;
    }
    return true;
}

bool snapshot_small_files(const struct listing *repository, struct listing *out,
                          struct arena *arena, struct error *err)
{
    return add_listed(repository, small_files, COUNT_OF(small_files), out, arena, err) &&
           (listing_find(repository, "tokenizer.json") ||
            add_listed(repository, in_place_of_tokenizer, COUNT_OF(in_place_of_tokenizer), out,
                       arena, err));
}

/* A blob is named by its hash. Empty if the file is not a link to one. */
static const char *linked_hash(const struct inspection *in, const char *name)
{
    const char *link = hub_path(in->arena, in->err, "%s/%s", in->folder, name);
    char target[PATH_MAX] = "";

    if (!link)
        return NULL;
    if (readlink(link, target, sizeof target - 1) < 0 || !strstr(target, "/blobs/"))
        return "";
    return arena_str(in->arena, str_of(strrchr(target, '/') + 1), in->err);
}

static bool add_needed(struct inspection *in, const char *name)
{
    const struct listed *listed = listing_find(&in->tree, name);
    const char *hash =
        listed && verify_is_hash(listed->hash) ? listed->hash : linked_hash(in, name);

    if (!in->out->missing && !listing_find(&in->here, name))
        in->out->missing = name;
    return hash && listing_add(&in->out->files,
                               (struct listed){name, .hash = verify_is_hash(hash) ? hash : NULL},
                               in->arena, in->err);
}

static bool add_shards(struct inspection *in, struct shards shards)
{
    for (size_t i = 0; i < shards.count; i++)
        if (!add_needed(in, shards.names[i]))
            return false;
    return true;
}

static bool has_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
           lstat(path, &status) == 0;
}

/* Whether a file is not here, though the repository may have it. huggingface_hub leaves a mark for
 * each file that it asked for in vain. */
static bool may_lack(const struct inspection *in, const char *name)
{
    char mark[PATH_MAX];

    if (listing_find(&in->here, name))
        return false;
    if (has_entry(in->folder, name) || listing_find(&in->receipts, name))
        return true; /* it was here once */
    snprintf(mark, sizeof mark, ".no_exist/%s/%s", in->commit, name);
    return !in->was_pulled_whole && !has_entry(in->source->folder, mark);
}

static void expect(struct inspection *in, const char *name)
{
    if (!in->out->missing && may_lack(in, name))
        in->out->missing = name;
}

static void require(struct inspection *in, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names) && !in->out->missing; i++)
        if (!listing_find(&in->here, json_string_value(json_array_get(names, i))))
            in->out->missing = json_string_value(json_array_get(names, i));
}

/* A file that is absent or damaged gives NULL too; the check of its hash says more. */
static bool read_config(const struct inspection *in, const char *name, json_t **out)
{
    const char *path = hub_path(in->arena, in->err, "%s/%s", in->folder, name);
    struct error problem;

    *out = path ? json_read(path, ERR_MODEL, &problem) : NULL;
    return path &&
           (*out || problem.kind != ERR_MEMORY || fail(in->err, ERR_MEMORY, "%s", problem.message));
}

/* Without the hub's list, the files that are here show which others there should be. */
static bool expect_by_kind(struct inspection *in)
{
    CLEANUP(json) json_t *config = NULL;
    CLEANUP(json) json_t *tokenizer = NULL;

    if (listing_find(&in->here, "rl_agent_config.json")) {
        expect(in, "encoder/config.json");
        expect(in, "tokenizer/tokenizer.json");
        expect(in, "tokenizer/tokenizer_config.json");
        return true;
    }
    if (!read_config(in, "config.json", &config) ||
        !read_config(in, "tokenizer_config.json", &tokenizer))
        return false;

    struct str kind = json_str(json_array_get(json_object_get(config, "architectures"), 0));
    bool is_decoder = str_ends_with(kind, STR("ForCausalLM")) ||
                      str_ends_with(kind, STR("LMHeadModel")) ||
                      (str_ends_with(kind, STR("ForConditionalGeneration")) &&
                       json_object_get(config, "text_config"));

    expect(in, "config.json");
    expect(in, "tokenizer.json");
    expect(in, "tokenizer_config.json");
    if (is_decoder && !json_object_get(tokenizer, "chat_template") &&
        !listing_find(&in->here, "chat_template.json"))
        expect(in, "chat_template.jinja");
    if (listing_find(&in->here, "modules.json") ||
        (!is_decoder && str_ends_with(kind, STR("Model")))) {
        expect(in, "modules.json");
        expect(in, "sentence_bert_config.json");
        expect(in, "1_Pooling/config.json");
        expect(in, "config_sentence_transformers.json");
    }
    return true;
}

static bool guess_missing(struct inspection *in)
{
    const char *weights = in->out->files.files[in->out->files.count - 1].hash;

    if (!cache_receipts(in->source, &in->receipts, in->arena, in->err))
        return false;
    /* umpire fetches the weights last, and only a download of everything brings .gitattributes. */
    in->was_pulled_whole = has_entry(in->folder, ".gitattributes");
    for (size_t i = 0; weights && i < in->receipts.count; i++)
        in->was_pulled_whole |= strcmp(in->receipts.files[i].hash, weights) == 0;
    for (size_t i = 0; i < COUNT_OF(small_files); i++) {
        in->out->is_unsure |= may_lack(in, small_files[i]);
        if (has_entry(in->folder, small_files[i]))
            expect(in, small_files[i]);
    }
    if (!in->source->entry)
        return expect_by_kind(in);
    require(in, in->source->entry->files);
    return true;
}

static bool add_safetensors(struct inspection *in)
{
    if (listing_find(&in->here, SAFETENSORS_FILE))
        return add_needed(in, SAFETENSORS_FILE);

    const char *index = hub_path(in->arena, in->err, "%s/" SAFETENSORS_INDEX, in->folder);
    struct shards shards;

    return index && add_needed(in, SAFETENSORS_INDEX) &&
           shards_of_index(index, &shards, in->arena, in->err) && add_shards(in, shards);
}

static const char *inspect_safetensors(struct inspection *in)
{
    struct listing small = {0};

    if (!add_safetensors(in) || (in->tree.count == 0 && !guess_missing(in)) ||
        !snapshot_small_files(in->tree.count > 0 ? &in->tree : &in->here, &small, in->arena,
                              in->err))
        return NULL;
    for (size_t i = 0; i < small.count; i++)
        if (!add_needed(in, small.files[i].path))
            return NULL;
    return in->folder;
}

/* Empty if there is no such model. */
static const char *inspect_gguf(struct inspection *in)
{
    struct error why_not;
    const struct listed *file = listing_pick_gguf(&in->here, in->source->quantisation, &why_not);
    struct shards parts;

    if (!file)
        return why_not.kind == ERR_MEMORY ? fail(in->err, ERR_MEMORY, "%s", why_not.message) : "";
    if (!shards_of_gguf(file->path, &parts, in->arena, in->err) || !add_shards(in, parts))
        return NULL;
    return hub_path(in->arena, in->err, "%s/%s", in->folder, file->path);
}

bool snapshot_inspect(const struct hub_source *source, const char *commit,
                      const struct listing *tree, struct snapshot *out, struct arena *arena,
                      struct error *err)
{
    const char *folder = hub_path(arena, err, "%s/snapshots/%s", source->folder, commit);
    struct inspection in = {source, commit, folder, .out = out, .arena = arena, .err = err};

    *out = (struct snapshot){0};
    if (tree)
        in.tree = *tree;
    if (!folder || !listing_of_folder(&in.here, folder, SNAPSHOT_DEPTH, arena, err) ||
        (!tree && !tree_read(source, commit, &in.tree, arena, err)))
        return false;

    const char *path = source->quantisation || !listing_has_safetensors(&in.here)
                           ? inspect_gguf(&in)
                           : inspect_safetensors(&in);
    if (!path || !*path)
        return path;
    out->commit = commit;
    out->folder = folder;
    out->path = out->missing ? NULL : path;
    return true;
}

static bool find_revision(const struct hub_source *source, const char *revision,
                          struct snapshot *out, struct arena *arena, struct error *err)
{
    const char *commit = cache_commit(source, revision, arena, err);

    *out = (struct snapshot){0};
    return commit && (!*commit || snapshot_inspect(source, commit, NULL, out, arena, err));
}

bool snapshot_find(const struct hub_source *source, struct snapshot *out, struct arena *arena,
                   struct error *err)
{
    const struct catalogue_entry *entry = source->entry;
    struct snapshot later;

    if (!entry)
        return find_revision(source, source->revision ? source->revision : "main", out, arena, err);
    if (!find_revision(source, entry->revision, out, arena, err))
        return false;
    if (out->path || !entry->sha256)
        return true;

    /* A later commit that another program fetched will do, if the weights are the same. */
    if (!find_revision(source, "main", &later, arena, err))
        return false;

    const struct listed *weights = listing_find(&later.files, SAFETENSORS_FILE);
    if (weights && weights->hash && strcmp(weights->hash, entry->sha256) == 0 &&
        (later.path || !out->commit))
        *out = later;
    return true;
}
