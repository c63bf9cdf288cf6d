/* The hub's list of a commit's files, kept in the cache. It shows, with no network, whether a
 * snapshot is whole and what its files' hashes should be. */
#pragma once

#include "hub/listing.h"
#include "hub/source.h"

/* Reads umpire's copy or huggingface_hub's. Without a readable one, `out` stays empty. */
bool tree_read(const struct hub_source *source, const char *commit, struct listing *out,
               struct arena *arena, struct error *err);

/* A cache that cannot be written goes without. */
void tree_write(const struct hub_source *source, const char *commit, const struct listing *files);
