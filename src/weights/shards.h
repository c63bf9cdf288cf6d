/* The names of the files that hold one model's weights. */
#pragma once

#include "base/arena.h"

#define SAFETENSORS_FILE "model.safetensors"
#define SAFETENSORS_INDEX SAFETENSORS_FILE ".index.json"

struct shards {
    const char **names;
    size_t count;
};

/* The files that a safetensors index lists, sorted. Each is a plain name in the index's folder. */
bool shards_of_index(const char *index_path, struct shards *out, struct arena *arena,
                     struct error *err);

/* For NAME-00002-of-00003.gguf, all three in order; for any other path, that path. */
bool shards_of_gguf(const char *path, struct shards *out, struct arena *arena, struct error *err);
