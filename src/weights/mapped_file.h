/* A mapped file that another program may truncate or overwrite while we read it. Pages that are
 * gone read as zeros instead of raising SIGBUS, so ask mapped_file_is_intact() before trusting a
 * result. A thread that reads one must not block SIGBUS. */
#pragma once

#include "base/file.h"

struct mapped_file {
    struct mapping mapping;
    struct guarded_range *range; /* NULL for an empty file */
};

bool mapped_file_open(struct mapped_file *file, const char *path, struct error *err);
void mapped_file_cleanup(struct mapped_file *file);

static inline struct str mapped_file_bytes(const struct mapped_file *file)
{
    return (struct str){file->mapping.data, file->mapping.size};
}

/* Costs one fstat(). Only if that shows a change of the same size, which touch and chmod also make,
 * is `has_content` asked to read the file through. A file that was renamed over or deleted is
 * intact: the mapping keeps the old one. Damage is final. Safe from any thread. */
bool mapped_file_is_intact(const struct mapped_file *file, bool (*has_content)(const void *context),
                           const void *context);

/* What to say after the name of a file that is not. */
#define MAPPED_FILE_DAMAGED                                                                        \
    "was truncated or overwritten while in use; reload the model (SIGHUP), and next time replace " \
    "the file by renaming a new one over it"
