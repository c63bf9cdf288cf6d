#include "family/config_file.h"

#include "base/file.h"
#include "base/mem.h"

struct config_file config_file_read(const char *folder, const char *name, enum presence presence,
                                    struct error *err)
{
    struct config_file file = {.path = mem_printf(err, "%s/%s", folder, name), .fields.err = err};

    if (!file.path)
        return file;
    if (presence == FILE_REQUIRED || file_exists(file.path)) {
        file.json = json_read(file.path, ERR_MODEL, err);
        if (!file.json)
            return file;
    }
    file.fields = fields_of(file.json, file.path, ERR_MODEL, err);
    return file;
}

void config_file_cleanup(struct config_file *file)
{
    json_decref(file->json);
    mem_free(file->path);
}
