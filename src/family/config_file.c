#include "family/config_file.h"

#include "base/file.h"
#include "base/mem.h"
#include "weights/file_record.h"

enum { LARGEST_FILE = 256 << 20 };

static bool read_text(const char *path, struct buffer *out, struct error *err)
{
    return file_read(path, LARGEST_FILE, out, err) &&
           file_record_note(path, &(struct str){out->data, out->length}, err);
}

static bool read_json(const char *path, enum presence presence, json_t **out, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    *out = NULL;
    if (presence == FILE_OPTIONAL && !file_exists(path))
        return file_record_note(path, NULL, err);
    return read_text(path, &text, err) &&
           (*out = json_parse(buffer_str(&text), path, ERR_MODEL, err));
}

struct config_file config_file_read(const char *folder, const char *name, enum presence presence,
                                    struct error *err)
{
    struct config_file file = {.path = mem_printf(err, "%s/%s", folder, name), .fields.err = err};

    if (file.path && read_json(file.path, presence, &file.json, err))
        file.fields = fields_of(file.json, file.path, ERR_MODEL, err);
    return file;
}

bool config_file_read_json(const char *folder, const char *name, json_t **out, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name);

    return path && read_json(path, FILE_OPTIONAL, out, err);
}

bool config_file_read_text(const char *folder, const char *name, struct buffer *out,
                           struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name);

    return path &&
           (file_exists(path) ? read_text(path, out, err) : file_record_note(path, NULL, err));
}

void config_file_cleanup(struct config_file *file)
{
    json_decref(file->json);
    mem_free(file->path);
}
