/* Chooses the files that a model needs from its repository, and downloads them. */
#pragma once

#include "hub/listing.h"
#include "hub/source.h"

/* Brings the model's files into the cache, and gives their commit and, in `tree`, the hub's list of
 * it. With a NULL `commit` the source's revision is looked up. With `verify`, files that are
 * already here are replaced if they are damaged. */
const char *pull_model(const struct hub_source *source, const char *commit,
                       const struct hub_options *options, bool verify, struct listing *tree,
                       struct arena *arena, struct error *err);

/* Fetches and keeps only the list, in one short try. False if the hub did not give it. */
bool pull_tree(const struct hub_source *source, const char *commit, struct listing *tree,
               struct arena *arena);
