/* One of the JSON files beside a model's weights, ready to be read with base/fields.h. */
#pragma once

#include "base/fields.h"

enum presence { FILE_REQUIRED, FILE_OPTIONAL };

struct config_file {
    char *path;
    json_t *json;
    struct fields fields; /* not ok if the file cannot be read; {} if an optional one is absent */
};

struct config_file config_file_read(const char *folder, const char *name, enum presence presence,
                                    struct error *err);
void config_file_cleanup(struct config_file *file);
