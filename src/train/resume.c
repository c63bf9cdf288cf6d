#include "train/resume.h"

#include "base/log.h"

struct resume_header {
    char key[64];
    struct run_position at;
};

enum { ARRAYS = 3 };

static float *array_of(const struct trained_tensor *t, size_t index)
{
    return (float *[ARRAYS]){t->values, t->mean, t->variance}[index];
}

/* The body's tensors and then the heads'; NULL after the last. */
static const struct trained_tensor *tensor_at(const struct network *net, size_t index)
{
    for (size_t g = 0; g < GROUPS; index -= net->groups[g++].count)
        if (index < net->groups[g].count)
            return &net->groups[g].items[index];
    return NULL;
}

size_t resume_size(const struct network *net)
{
    size_t bytes = sizeof(struct resume_header);
    const struct trained_tensor *t;

    for (size_t i = 0; (t = tensor_at(net, i)); i++)
        bytes += ARRAYS * t->count * sizeof(float);
    return bytes;
}

bool resume_save(const struct workspace *w, const struct digest *key, const struct run_position *at,
                 const struct network *net, struct error *err)
{
    CLEANUP(draft) struct draft draft = {0};
    struct resume_header header = {.at = *at};
    const struct trained_tensor *t;

    memcpy(header.key, key->hex, sizeof header.key);

    bool ok = workspace_draft(&draft, w, w->path, WORKSPACE_STATE, err) &&
              stream_write(draft.stream, draft.path,
                           (struct str){(const char *)&header, sizeof header}, err);

    for (size_t i = 0; ok && (t = tensor_at(net, i / ARRAYS)); i++)
        ok = stream_write(
            draft.stream, draft.path,
            (struct str){(const char *)array_of(t, i % ARRAYS), t->count * sizeof(float)}, err);
    return ok && draft_commit(&draft, err);
}

bool resume_load(bool *found, const struct workspace *w, const struct digest *key,
                 struct run_position *at, struct network *net, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/" WORKSPACE_STATE, w->path);
    CLEANUP(mem) char *best = mem_printf(err, "%s/model.safetensors", w->staged);
    CLEANUP(mapping) struct mapping file = {0};
    struct resume_header header;
    const struct trained_tensor *t;

    if (!path || !best || (file_exists(path) && !file_map(path, &file, err)))
        return false;
    *found = file.size == resume_size(net) && file_exists(best) &&
             mapping_copy(&file, file.data, sizeof header, &header) &&
             memcmp(header.key, key->hex, sizeof header.key) == 0;
    if (!*found) {
        if (file.data)
            log_info("the unfinished run in %s had other rows or settings, so this one starts anew",
                     w->path);
        workspace_remove(w->path, WORKSPACE_STATE);
        workspace_remove(w->staged, "model.safetensors");
        return true;
    }
    *at = header.at;

    const char *next = (const char *)file.data + sizeof header;

    for (size_t i = 0; (t = tensor_at(net, i / ARRAYS)); i++, next += t->count * sizeof(float))
        if (!mapping_copy(&file, next, t->count * sizeof(float), array_of(t, i % ARRAYS)))
            return fail(err, ERR_IO, "cannot read %s; remove it to start anew", path);
    return true;
}
