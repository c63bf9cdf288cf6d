#include "family/chat_template.h"

#include "family/config_file.h"
#include "text/jinja.h"
#include "weights/gguf.h"

/* Stands for the user's text. A template that escapes or recases it cannot be followed. */
#define MESSAGE "The user's \"own\"\nwords & <é>."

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

static bool read_source(struct buffer *out, const char *folder, struct error *err)
{
    static const char *const configs[] = {"tokenizer_config.json", "chat_template.json"};

    if (!config_file_read_text(folder, "chat_template.jinja", out, err))
        return false;
    for (size_t i = 0; out->length == 0 && i < COUNT_OF(configs); i++) {
        CLEANUP(config_file)
        struct config_file config = config_file_read(folder, configs[i], FILE_OPTIONAL, err);

        if (!config.fields.ok)
            return false;
        buffer_add(out, template_in(field_get(&config.fields, "chat_template")));
    }
    return true;
}

/* Gives the template "bos_token" or "eos_token", as the tokenizer's config spells it or else by id.
 */
static bool add_token(json_t *variables, const char *name, const json_t *tokenizer_config,
                      const json_t *id, const struct tokenizer *tokenizer)
{
    const json_t *listed = json_object_get(tokenizer_config, name);
    struct str text =
        json_str(json_is_object(listed) ? json_object_get(listed, "content") : listed);

    if (!listed && json_is_integer(id))
        text = tokenizer_spelling(tokenizer, (size_t)json_integer_value(id));
    return text.length == 0 ||
           json_object_set_new(variables, name, json_stringn_nocheck(text.data, text.length)) == 0;
}

static bool make_variables(struct chat_template *t, const struct model_files *files,
                           const struct tokenizer *tokenizer, struct error *err)
{
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);
    const json_t *text_half = json_object_get(files->config, "text_config");
    const json_t *ids = gguf ? gguf_metadata(gguf) : text_half ? text_half : files->config;
    const json_t *bos = json_object_get(ids, gguf ? "tokenizer.ggml.bos_token_id" : "bos_token_id");
    const json_t *eos = json_object_get(ids, gguf ? "tokenizer.ggml.eos_token_id" : "eos_token_id");
    CLEANUP(json) json_t *config = NULL;

    if (!gguf && !config_file_read_json(files->path, "tokenizer_config.json", &config, err))
        return false;
    t->variables =
        json_pack("{s[{ss ss}] sb sb sn sn}", "messages", "role", "user", "content", MESSAGE,
                  "add_generation_prompt", true, "enable_thinking", false, "tools", "documents");
    if (!t->variables || !add_token(t->variables, "bos_token", config, bos, tokenizer) ||
        !add_token(t->variables, "eos_token", config, eos, tokenizer))
        return fail(err, ERR_MEMORY, "out of memory");
    t->bos_token = json_str(json_object_get(t->variables, "bos_token"));
    t->adds_bos = json_is_true(json_object_get(ids, "tokenizer.ggml.add_bos_token"));
    return true;
}

static const char *find_message(struct str text)
{
    return text.length > 0 ? memmem(text.data, text.length, MESSAGE, strlen(MESSAGE)) : NULL;
}

static bool split_at_message(struct chat_template *t, struct error *err)
{
    const char *found = find_message(buffer_str(&t->text));

    if (found) {
        t->before = (struct str){t->text.data, (size_t)(found - t->text.data)};
        t->after = (struct str){found + strlen(MESSAGE),
                                t->text.length - t->before.length - strlen(MESSAGE)};
    }
    if (!found || find_message(t->after) || t->before.length == 0)
        return fail(err, ERR_MODEL,
                    "it does not write the user's message once, as it is, after some markup");
    return true;
}

bool chat_template_run(struct chat_template *out, const struct model_files *files,
                       const struct tokenizer *tokenizer, struct error *err)
{
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);
    CLEANUP(buffer) struct buffer source = {0};

    if (gguf)
        buffer_add(&source,
                   json_str(json_object_get(gguf_metadata(gguf), "tokenizer.chat_template")));
    else if (!read_source(&source, files->path, err))
        return false;
    if (!buffer_check(&source, err) || !make_variables(out, files, tokenizer, err))
        return false;
    out->exists = source.length > 0;
    if (!out->exists ||
        (jinja_render(str_without_bom(buffer_str(&source)), out->variables, &out->text, err) &&
         split_at_message(out, err)))
        return true;
    return fail_within(
        err,
        "%s needs the setting \"chat_format\", a format's name or "
        "{\"before\": \"...\", \"after\": \"...\"}, since its chat template cannot be followed",
        files->path);
}

void chat_template_cleanup(struct chat_template *template)
{
    buffer_cleanup(&template->text);
    json_decref(template->variables);
}
