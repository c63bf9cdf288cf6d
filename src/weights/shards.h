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

/* llama.cpp names the parts of a split model STEM-00002-of-00003.gguf. */
struct shards_gguf_name {
    struct str stem;    /* the path without that ending, or without ".gguf" */
    size_t part, parts; /* 0 if it is not split */
};

struct shards_gguf_name shards_gguf_name(const char *path);

/* All the parts, in order, of the model that a file belongs to. */
bool shards_of_gguf(const char *path, struct shards *out, struct arena *arena, struct error *err);
