/* One commit of a repository in the cache: which files a model needs, and whether all are here. */
#pragma once

#include "hub/listing.h"
#include "hub/source.h"

struct snapshot {
    const char *commit, *folder; /* NULL unless it holds some of the weights */
    const char *missing;         /* the first file that it lacks */
    const char *path;            /* the model's folder or .gguf file; NULL if any file is missing */
    bool is_unsure;              /* nothing seems missing, but only the hub's list would prove it */
    struct listing files;        /* the model's, each with the hash that it should have, or NULL */
};

/* Adds those of a repository's files that a safetensors model is read from, but for its weights. */
bool snapshot_small_files(const struct listing *repository, struct listing *out,
                          struct arena *arena, struct error *err);

/* `tree` is the hub's list of the commit's files; with NULL, the cache's copy is used, if any. */
bool snapshot_inspect(const struct hub_source *source, const char *commit,
                      const struct listing *tree, struct snapshot *out, struct arena *arena,
                      struct error *err);

/* Inspects the commit that the source names. */
bool snapshot_find(const struct hub_source *source, struct snapshot *out, struct arena *arena,
                   struct error *err);
