/* A private folder in the cache, for a tuned model on its way into or out of the store. */
#pragma once

#include "hub/hub.h"

/* Starts as {0}. */
struct scratch_folder {
    char *path;
    int lock;
};

/* Also removes those that killed processes left. */
bool scratch_folder_create(struct scratch_folder *out, const struct hub_options *hub,
                           struct error *err);

/* Removes it, with all that it holds. */
void scratch_folder_cleanup(struct scratch_folder *folder);
