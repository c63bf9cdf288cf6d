#include "family/chat_template.h"

#include "family/config_file.h"
#include "weights/gguf.h"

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

bool chat_template_read(struct buffer *out, const struct model_files *files, struct error *err)
{
    static const char *const configs[] = {"tokenizer_config.json", "chat_template.json"};
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);

    if (gguf)
        buffer_add(out, json_str(json_object_get(gguf_metadata(gguf), "tokenizer.chat_template")));
    else if (!config_file_read_text(files->path, "chat_template.jinja", out, err))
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
