#include "family/chat_template.h"

#include "base/file.h"
#include "family/config_file.h"
#include "weights/gguf.h"

enum { LONGEST_TEMPLATE = 1 << 20 };

/* A string, or a list of named ones. */
static struct str template_in(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *entry = json_array_get(value, i);

        if (str_is(json_str(json_object_get(entry, "name")), "default"))
            return json_str(json_object_get(entry, "template"));
    }
    return json_str(value);
}

static bool read_jinja(struct buffer *out, const char *folder, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/chat_template.jinja", folder);

    return path && (!file_exists(path) || file_read(path, LONGEST_TEMPLATE, out, err));
}

bool chat_template_read(struct buffer *out, const struct model_files *files, struct error *err)
{
    static const char *const configs[] = {"tokenizer_config.json", "chat_template.json"};
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);

    if (gguf)
        buffer_add(out, json_str(json_object_get(gguf_metadata(gguf), "tokenizer.chat_template")));
    else if (!read_jinja(out, files->path, err))
        return false;
    for (size_t i = 0; !gguf && out->length == 0 && i < COUNT_OF(configs); i++) {
        CLEANUP(config_file)
        struct config_file config = config_file_read(files->path, configs[i], FILE_OPTIONAL, err);

        if (!config.fields.ok)
            return false;
        buffer_add(out, template_in(field_get(&config.fields, "chat_template")));
    }
    return buffer_check(out, err);
}
