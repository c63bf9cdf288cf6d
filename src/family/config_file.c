#include "family/config_file.h"

#include "base/file.h"
#include "base/mem.h"
#include "weights/file_record.h"

#include <limits.h>
#include <stdio.h>

struct config_file config_file_read(const char *folder, const char *name, enum presence presence,
                                    struct error *err)
{
    struct config_file file = {.path = mem_printf(err, "%s/%s", folder, name), .fields.err = err};

    if (file.path && file_record_read_json(file.path, presence == FILE_OPTIONAL, &file.json, err))
        file.fields = fields_of(file.json, file.path, ERR_MODEL, err);
    return file;
}

bool config_file_exists(const char *folder, const char *name)
{
    char path[PATH_MAX];

    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
           file_exists(path);
}

bool config_file_read_json(const char *folder, const char *name, json_t **out, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name);

    return path && file_record_read_json(path, true, out, err);
}

bool config_file_read_text(const char *folder, const char *name, struct buffer *out,
                           struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name);

    return path && file_record_read(path, true, out, err);
}

void config_file_cleanup(struct config_file *file)
{
    json_decref(file->json);
    mem_free(file->path);
}
