/* What is stored on this machine: listing it, and removing it. */
#pragma once

#include "hub/hub.h"
#include "hub/listing.h"

/* Adds a name that hub_find() takes for each set of weights in the models' folder. */
bool hub_inventory(const struct hub_options *options, struct listing *names, struct arena *arena,
                   struct error *err);

/* Adds the files that were prepared from the weights at `path`, with their full paths. */
bool hub_prepared_files(const char *path, const char *cache_dir, struct listing *out,
                        struct arena *arena, struct error *err);

struct removal {
    uint64_t download_bytes, prepared_bytes; /* that were freed */
    const char *own_files;                   /* a user's folder or file, which is never removed */
    const char *shared_files;                /* a folder that was left for another program */
};

/* Removes a model's prepared weights, and every revision of it from the cache. If another program
 * downloaded any of those files, they all stay unless `force` is set. */
bool hub_remove(const char *model, const struct hub_options *options, bool force,
                struct removal *out, struct arena *arena, struct error *err);
