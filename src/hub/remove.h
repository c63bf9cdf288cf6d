/* Removes a model from this machine. */
#pragma once

#include "hub/places.h"

struct removal {
    uint64_t download_bytes, prepared_bytes; /* that were freed */
    const char *own_files;                   /* a user's folder or file, which is never removed */
    const char *shared_files;                /* a folder that was left for another program */
};

/* Removes a model's prepared weights, and every revision of it from the cache. If another program
 * downloaded any of those files, they all stay unless `force` is set. */
bool hub_remove(const char *model, const struct hub_options *options, bool force,
                struct removal *out, struct arena *arena, struct error *err);
