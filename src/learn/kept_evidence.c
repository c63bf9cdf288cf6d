#include "learn/kept_evidence.h"

#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { KEY_DIGITS = 32, FILE_BYTES = 256 << 20, FOLDER_BYTES = 1 << 30, KEPT_SECONDS = 30 * 86400 };

/* A file is a run of records, as they lie in memory. Each has a stored_view for each view of each
 * question, and after it the logits, the features and those of each window. All sizes are multiples
 * of 8. */
struct stored_record {
    uint64_t checksum; /* of all that follows it */
    uint64_t size;
    char key[KEY_DIGITS];
};

struct stored_view {
    double temperature;
    uint32_t status, mute, reasons, windows, tokens_dropped, feature_count;
    uint32_t shares_features; /* with the same view of the question before */
    uint32_t has_window_features;
};

struct kept_record {
    const struct stored_record *stored;
    bool used; /* by this run */
};

struct kept_evidence {
    char *folder, *path;
    struct evidence_memory *memory;
    struct buffer file;
    struct kept_record *records; /* the file's, by key, and then the new ones */
    size_t loaded, count, capacity;
    struct arena arena;
    pthread_mutex_t lock;
};

static uint64_t checksum_of(const struct stored_record *record)
{
    return XXH3_64bits(&record->size, record->size - sizeof record->checksum);
}

static int by_key(const void *a, const void *b)
{
    const struct kept_record *x = a, *y = b;

    return memcmp(x->stored->key, y->stored->key, KEY_DIGITS);
}

static bool add_record(struct kept_evidence *kept, struct kept_record record, struct error *err)
{
    if (!mem_reserve(&kept->records, &kept->capacity, kept->count + 1, sizeof record, err))
        return false;
    kept->records[kept->count++] = record;
    return true;
}

/* Takes the records up to the first damaged one. */
static bool list_records(struct kept_evidence *kept, struct error *err)
{
    for (size_t at = 0; kept->file.length - at >= sizeof(struct stored_record);) {
        const struct stored_record *record = (const void *)(kept->file.data + at);

        if (record->size < sizeof *record || record->size % 8 != 0 ||
            record->size > kept->file.length - at || record->checksum != checksum_of(record))
            break;
        if (!add_record(kept, (struct kept_record){record}, err))
            return false;
        at += record->size;
    }
    if ((kept->loaded = kept->count) > 0)
        qsort(kept->records, kept->count, sizeof *kept->records, by_key);
    return true;
}

static bool load(struct kept_evidence *kept, const char *folder, const struct digest *name,
                 struct error *err)
{
    struct error problem = {0};

    if (!(kept->folder = mem_strdup(folder, err)) ||
        !(kept->path = mem_printf(err, "%s/%s", folder, name->hex)))
        return false;
    if (!file_read(kept->path, FILE_BYTES, &kept->file, &problem))
        return problem.kind != ERR_MEMORY || fail(err, ERR_MEMORY, "out of memory");
    return list_records(kept, err);
}

static bool take_memory(struct kept_evidence *kept, struct evidence_memory *memory,
                        const struct digest *name, struct error *err)
{
    bool is_same = strcmp(memory->name.hex, name->hex) == 0;

    kept->memory = memory;
    kept->file = memory->records;
    *memory = (struct evidence_memory){*name};
    return !is_same || list_records(kept, err);
}

struct kept_evidence *kept_evidence_open(struct evidence_place place, const struct digest *name,
                                         struct error *err)
{
    CLEANUP(kept_evidence) struct kept_evidence *kept = mem_alloc(1, sizeof *kept, err);

    if (!kept)
        return NULL;
    pthread_mutex_init(&kept->lock, NULL);
    if ((place.folder && !load(kept, place.folder, name, err)) ||
        (place.memory && !take_memory(kept, place.memory, name, err)))
        return NULL;
    return TAKE(kept);
}

void kept_evidence_destroy(struct kept_evidence *kept)
{
    if (!kept)
        return;
    pthread_mutex_destroy(&kept->lock);
    buffer_cleanup(&kept->file);
    arena_cleanup(&kept->arena);
    mem_free(kept->records);
    mem_free(kept->folder);
    mem_free(kept->path);
    mem_free(kept);
}

static void hash_content(struct sha256 *hash, const struct content *content)
{
    sha256_add(hash, json_is_string(content->json) ? "s" : "j", 1);
    sha256_add_field(hash, content->text);
}

/* A model may read all the questions at once, or answer by their ids, so the key has it all. */
static bool compute_key(struct stored_record *out, const struct request *request,
                        const size_t readouts[MAX_VIEWS], struct error *err)
{
    struct sha256 hash = sha256_begin();
    struct digest digest;

    hash_content(&hash, &request->state);
    sha256_add_field(&hash, request->language);
    sha256_add(&hash, &request->long_state, sizeof request->long_state);
    sha256_add(&hash, readouts, MAX_VIEWS * sizeof *readouts);
    for (const struct question *q = request->questions;
         q < request->questions + request->question_count; q++) {
        const size_t shape[] = {q->type, q->combine, q->option_count};

        sha256_add(&hash, shape, sizeof shape);
        sha256_add_field(&hash, q->id);
        hash_content(&hash, &q->instructions);
        for (size_t k = 0; k < q->option_count; k++) {
            sha256_add_field(&hash, q->options[k].name);
            hash_content(&hash, &q->options[k].description);
        }
    }
    if (!sha256_end(&hash, &digest, err))
        return false;
    memcpy(out->key, digest.hex, KEY_DIGITS);
    return true;
}

static size_t float_bytes(size_t count)
{
    return round_up(count * sizeof(float), 8);
}

static void add_floats(struct buffer *out, const float *values, size_t count)
{
    buffer_add(out, (struct str){(const char *)values, count * sizeof *values});
    buffer_add(out, (struct str){"\0\0\0", float_bytes(count) - count * sizeof *values});
}

static bool same_features(const struct view *a, const struct view *b)
{
    size_t bytes = a->feature_count * sizeof(float);

    return a->features && b->features && a->feature_count == b->feature_count &&
           memcmp(a->features, b->features, bytes) == 0 &&
           (!a->window_features ||
            (b->window_features && a->windows == b->windows &&
             memcmp(a->window_features, b->window_features, a->windows * bytes) == 0));
}

static void encode_view(struct buffer *out, const struct view *view, const struct view *before,
                        size_t options)
{
    size_t features = view->features ? view->feature_count : 0;
    struct stored_view stored = {view->temperature,
                                 view->status,
                                 view->mute,
                                 view->reasons,
                                 (uint32_t)view->windows,
                                 (uint32_t)view->tokens_dropped,
                                 (uint32_t)features,
                                 before && same_features(view, before),
                                 view->window_features != NULL};

    buffer_add(out, (struct str){(const char *)&stored, sizeof stored});
    if (view->status == VIEW_PRESENT)
        add_floats(out, view->logits, options);
    if (features > 0 && !stored.shares_features)
        add_floats(out, view->features, features);
    if (stored.has_window_features && !stored.shares_features)
        add_floats(out, view->window_features, view->windows * features);
}

/* Gives NULL if the record has fewer bytes left. */
static const void *take(struct str *rest, size_t size)
{
    const char *taken = rest->data;

    if (size > rest->length)
        return NULL;
    *rest = (struct str){taken + size, rest->length - size};
    return taken;
}

static bool decode_view(struct view *view, const struct view *before, struct str *rest,
                        size_t options)
{
    const struct stored_view *stored = take(rest, sizeof *stored);

    if (!stored)
        return false;
    *view = (struct view){.status = (enum view_status)stored->status,
                          .feature_count = stored->feature_count,
                          .temperature = stored->temperature,
                          .mute = stored->mute,
                          .reasons = stored->reasons,
                          .windows = stored->windows,
                          .tokens_dropped = stored->tokens_dropped};
    if (view->status == VIEW_PRESENT && !(view->logits = take(rest, float_bytes(options))))
        return false;
    if (stored->shares_features) {
        if (!before || before->feature_count != view->feature_count ||
            (stored->has_window_features && before->windows != view->windows))
            return false;
        view->features = before->features;
        view->window_features = stored->has_window_features ? before->window_features : NULL;
        return true;
    }
    return (view->feature_count == 0 ||
            (view->features = take(rest, float_bytes(view->feature_count)))) &&
           (!stored->has_window_features ||
            (view->window_features = take(rest, float_bytes(view->windows * view->feature_count))));
}

static bool decode(struct evidence *evidence, const struct stored_record *record,
                   const struct request *request)
{
    struct str rest = {(const char *)(record + 1), record->size - sizeof *record};

    for (size_t q = 0; q < request->question_count; q++) {
        evidence[q] = (struct evidence){&request->questions[q], request->state.json};
        for (size_t v = 0; v < MAX_VIEWS; v++)
            if (!decode_view(&evidence[q].views[v], q ? &evidence[q - 1].views[v] : NULL, &rest,
                             request->questions[q].option_count))
                return false;
    }
    return rest.length == 0;
}

static const struct stored_record *find(struct kept_evidence *kept,
                                        const struct stored_record *like)
{
    pthread_mutex_lock(&kept->lock);

    struct kept_record *found = kept->loaded == 0
                                    ? NULL
                                    : bsearch(&(struct kept_record){like}, kept->records,
                                              kept->loaded, sizeof *found, by_key);
    const struct stored_record *stored = found ? found->stored : NULL;
    if (found)
        found->used = true;
    pthread_mutex_unlock(&kept->lock);
    return stored;
}

static const struct stored_record *store(struct kept_evidence *kept, struct stored_record head,
                                         const struct request *request,
                                         const struct evidence *evidence, struct error *err)
{
    CLEANUP(buffer) struct buffer bytes = {0};

    buffer_add(&bytes, (struct str){(const char *)&head, sizeof head});
    for (size_t q = 0; q < request->question_count; q++)
        for (size_t v = 0; v < MAX_VIEWS; v++)
            encode_view(&bytes, &evidence[q].views[v], q ? &evidence[q - 1].views[v] : NULL,
                        request->questions[q].option_count);
    if (!buffer_check(&bytes, err))
        return NULL;
    pthread_mutex_lock(&kept->lock);

    struct stored_record *record = arena_copy(&kept->arena, bytes.data, bytes.length, 1, err);
    if (record) {
        record->size = bytes.length;
        record->checksum = checksum_of(record);
    }

    bool ok = record && add_record(kept, (struct kept_record){record, true}, err);
    pthread_mutex_unlock(&kept->lock);
    return ok ? record : NULL;
}

bool kept_evidence_ask(struct kept_evidence *kept, const struct decider *decider,
                       const struct request *request, const size_t readouts[MAX_VIEWS],
                       double deadline, struct evidence *evidence, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct stored_record head = {0};

    if (!compute_key(&head, request, readouts, err))
        return false;

    const struct stored_record *record = find(kept, &head);
    if (record && decode(evidence, record, request))
        return true;
    return decide_evidence(decider, request, readouts, deadline, evidence, &arena, err) &&
           (record = store(kept, head, request, evidence, err)) &&
           decode(evidence, record, request);
}

/* This run's records go first, so that older ones are what a full file loses. */
static void write_records(const struct kept_evidence *kept, FILE *file)
{
    size_t size = 0;

    for (int used = true; used >= false; used--) {
        for (const struct kept_record *r = kept->records; r < kept->records + kept->count; r++) {
            if (r->used != used || (size += r->stored->size) > FILE_BYTES)
                continue;
            if (file)
                fwrite(r->stored, r->stored->size, 1, file);
            else
                buffer_add(&kept->memory->records,
                           (struct str){(const char *)r->stored, r->stored->size});
        }
    }
}

static bool write_file(struct kept_evidence *kept, struct error *err)
{
    CLEANUP(draft) struct draft draft = {0};

    if (!folder_create(kept->folder, err) || !draft_open_private(&draft, kept->path, "-", err))
        return false;
    write_records(kept, draft.stream);
    return draft_commit(&draft, err);
}

/* Removes the file that was used least lately, if it is stale or the folder is too full. */
static bool remove_oldest(DIR *folder)
{
    char oldest[sizeof((struct digest){0}).hex] = "";
    time_t used = 0;
    off_t total = 0;
    struct stat status;

    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strspn(entry->d_name, "0123456789abcdef") != sizeof oldest - 1 ||
            entry->d_name[sizeof oldest - 1] ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        total += status.st_size;
        if (!oldest[0] || status.st_mtime < used) {
            memcpy(oldest, entry->d_name, sizeof oldest);
            used = status.st_mtime;
        }
    }
    return oldest[0] && (total > FOLDER_BYTES || time(NULL) - used > KEPT_SECONDS) &&
           unlinkat(dirfd(folder), oldest, 0) == 0;
}

void kept_evidence_save(struct kept_evidence *kept)
{
    struct error problem = {0};

    if (kept && kept->memory)
        write_records(kept, NULL);
    if (!kept || !kept->folder)
        return;
    if (kept->count == kept->loaded)
        utimensat(AT_FDCWD, kept->path, NULL, 0);
    else if (!write_file(kept, &problem))
        log_warning("the next run will have to ask the models again: %s", problem.message);

    DIR *folder = opendir(kept->folder);
    while (folder && remove_oldest(folder))
        continue;
    if (folder)
        closedir(folder);
}
