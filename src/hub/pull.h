/* Chooses the files that a model needs from its repository, and downloads them. */
#pragma once

#include "hub/source.h"

/* Brings the model's files into the cache, and gives its folder or .gguf file. With `verify`,
 * files that are already here have their hashes checked too. */
const char *pull_model(const struct hub_source *source, const struct hub_options *options,
                       bool verify, struct arena *arena, struct error *err);
