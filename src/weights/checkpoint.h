/* The tensors of a model, mapped and never copied. */
#pragma once

#include "base/mem.h"
#include "base/sha256.h"
#include "weights/tensor.h"

/* Opens a .gguf file, or a folder with model.safetensors or its index of shards. */
struct checkpoint *checkpoint_open(const char *path, struct error *err);

/* A checkpoint without tensors, for a model whose weights are not here yet: a folder, or a file of
 * a GGUF's first bytes, whose tensor types are checked. It has no `gguf` if those bytes are too
 * few. */
struct checkpoint *checkpoint_open_empty(const char *path, struct error *err);

/* How often checkpoint_find() was called on such a one; 0 for any other. */
size_t checkpoint_searches(const struct checkpoint *checkpoint);

void checkpoint_destroy(struct checkpoint *checkpoint);
DEFINE_CLEANUP(checkpoint)

const char *checkpoint_path(const struct checkpoint *checkpoint);

/* The bytes of its files. */
size_t checkpoint_size(const struct checkpoint *checkpoint);

/* NULL if there is none of that name. */
const struct tensor *checkpoint_find(const struct checkpoint *checkpoint, const char *name);

/* In the order of their names; NULL after the last. */
const struct tensor *checkpoint_tensor(const struct checkpoint *checkpoint, size_t index);

/* A GGUF's metadata (weights/gguf.h); NULL for safetensors. */
const struct gguf *checkpoint_gguf(const struct checkpoint *checkpoint);

/* The SHA-256 of the weights' file, or of its shards' digests. With a `cache_dir`, which may be
 * NULL or read-only, a file is hashed again only when it has changed. */
bool checkpoint_digest(struct checkpoint *checkpoint, const char *cache_dir, struct digest *out,
                       struct error *err);

/* After checkpoint_digest(): fails if a file was truncated or overwritten where it lies. */
bool checkpoint_check_intact(const struct checkpoint *checkpoint, struct error *err);
