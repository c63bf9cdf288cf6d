/* The small files that a model was loaded from, and those that were looked for and absent.
 *
 * Whatever reads such a file calls file_record_note(), which adds to the record that its thread has
 * started. So no family has to list its files, and none can forget one. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/sha256.h"

struct file_record {
    struct recorded_file *files;
    size_t count, capacity;
};

/* This thread's notes go to `record` from now on; NULL ends that. */
void file_record_use(struct file_record *record);

/* `content` is NULL for a file that is absent. */
bool file_record_note(const char *path, const struct str *content, struct error *err);

/* These read a file and note it. An optional one that is absent leaves `out` empty or NULL. */
bool file_record_read(const char *path, bool optional, struct buffer *out, struct error *err);
bool file_record_read_json(const char *path, bool optional, json_t **out, struct error *err);

/* Of the files that were there, by name within `folder` and by content, and of `embedded`: what a
 * GGUF holds in their place. */
bool file_record_digest(struct file_record *record, const char *folder, struct str embedded,
                        struct digest *out, struct error *err);

/* Reads each file again. */
bool file_record_is_unchanged(const struct file_record *record);

/* Leaves it empty. */
void file_record_cleanup(struct file_record *record);
