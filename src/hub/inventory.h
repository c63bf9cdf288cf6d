/* What is stored on this machine. */
#pragma once

#include "hub/hub.h"
#include "hub/listing.h"

/* Adds a name that hub_find() takes for each set of weights in the models' folder. */
bool hub_inventory(const struct hub_options *options, struct listing *names, struct arena *arena,
                   struct error *err);

/* Adds the files that were prepared from the weights at `path`, with their full paths. */
bool hub_prepared_files(const char *path, const char *cache_dir, struct listing *out,
                        struct arena *arena, struct error *err);
