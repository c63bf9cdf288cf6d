/* The small files beside a model's weights. Read every one through here: that makes it part of the
 * model's files_digest, and lets a reload notice that it has changed or appeared. */
#pragma once

#include "base/buffer.h"
#include "base/fields.h"

enum presence { FILE_REQUIRED, FILE_OPTIONAL };

/* A JSON object, ready to be read with base/fields.h. */
struct config_file {
    char *path;
    json_t *json;
    struct fields fields; /* not ok if the file cannot be read; {} if an optional one is absent */
};

struct config_file config_file_read(const char *folder, const char *name, enum presence presence,
                                    struct error *err);
void config_file_cleanup(struct config_file *file);

/* For a family's `recognises`. The file does not count as read. */
bool config_file_exists(const char *folder, const char *name);

/* An optional file of any JSON, such as modules.json. `*out` is NULL if it is absent. */
bool config_file_read_json(const char *folder, const char *name, json_t **out, struct error *err);

/* An optional file's text, into an empty buffer. */
bool config_file_read_text(const char *folder, const char *name, struct buffer *out,
                           struct error *err);
