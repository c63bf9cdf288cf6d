/* Fetches one file, in parallel ranges, so that it can be taken up again after any break. */
#pragma once

#include "hub/client.h"

/* Files that are being fetched have this after their names. */
#define PARTIAL_SUFFIX ".umpire.incomplete"

struct download {
    const char *url;
    const struct listed *file;
    const char *path; /* which it gets only once its hash is right */
    const char *label;
    void (*progress)(const char *label, uint64_t done, uint64_t total); /* optional */
};

/* The caller must keep other processes away from the path. */
bool download_file(struct client *client, const struct download *job, struct error *err);

/* Writes the first bytes of a longer file to `path`, unchecked. */
bool download_head(struct client *client, const char *url, uint64_t bytes, const char *path,
                   struct error *err);
