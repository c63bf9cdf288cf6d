#include "family/chat_format.h"

#include "base/embedded.h"
#include "base/fields.h"
#include "base/log.h"
#include "base/numbers.h"
#include "family/chat_template.h"
#include "weights/gguf.h"

enum { LONGEST_TAG = 48 };

#define CURE                                                                                   \
    "restore chat_template.jinja, or give it the setting \"chat_format\": such as \"%s\", or " \
    "\"plain\" for a base model"

static bool contains(struct str text, struct str part)
{
    return memmem(text.data, text.length, part.data, part.length);
}

static json_t *row_named(const json_t *table, struct str name, struct error *err)
{
    CLEANUP(buffer) struct buffer known = {0};

    for (size_t i = 0; i < json_array_size(table); i++) {
        struct str own = json_str(json_object_get(json_array_get(table, i), "name"));

        if (str_equal(own, name))
            return json_array_get(table, i);
        buffer_printf(&known, "%s%s", i ? ", " : "", own.data);
    }
    if (!buffer_check(&known, err))
        return NULL;
    return fail(err, ERR_INPUT, "\"chat_format\" is \"%.*s\", but must be an object or one of: %s",
                STR_BRIEF(name), known.data);
}

/* `markup` is a row, or one of its "also_written". `bos` is what must open `before`, or "". */
static bool is_markup(const json_t *markup, const struct chat_template *t, struct str bos)
{
    struct str before = json_str(json_object_get(markup, "before"));

    if (!str_equal(json_str(json_object_get(markup, "after")), t->after))
        return false;
    if (bos.length > 0)
        return t->before.length == bos.length + before.length && str_starts_with(t->before, bos) &&
               str_ends_with(t->before, before);
    return str_equal(before, t->before) ||
           (t->adds_bos && before.length == t->bos_token.length + t->before.length &&
            str_starts_with(before, t->bos_token) && str_ends_with(before, t->before));
}

static bool row_matches(const json_t *row, const struct chat_template *t, const char *architecture)
{
    const json_t *only = json_object_get(row, "architecture");
    const json_t *others = json_object_get(row, "also_written");
    bool bos = json_is_true(json_object_get(row, "bos"));

    if ((only && !str_is(json_str(only), architecture)) || (bos && t->bos_token.length == 0))
        return false;
    for (size_t i = 0; i < json_array_size(others); i++)
        if (is_markup(json_array_get(others, i), t, STR("")))
            return true;
    return is_markup(row, t, bos ? t->bos_token : STR(""));
}

/* A thought that the template leaves open is closed, since the reply is read at once. For the same
 * reason gpt-oss is given its final channel. */
static json_t *row_of_template(const struct chat_template *t, struct error *err)
{
    const char *closing = str_ends_with(t->after, STR("<think>\n")) ? "\n</think>\n\n"
                          : str_ends_with(t->after, STR("<think>")) ? "</think>"
                          : str_ends_with(t->after, STR("<|end|><|start|>assistant"))
                              ? "<|channel|>final<|message|>"
                              : "";
    json_t *row = json_pack("{ss sb ss% ss%+}", "name", "template", "bos",
                            t->adds_bos && !str_starts_with(t->before, t->bos_token), "before",
                            t->before.data, t->before.length, "after", t->after.data,
                            t->after.length, closing);

    return row ? row : fail(err, ERR_MODEL, "the text of its chat template cannot be kept");
}

/* A base model can share a chat model's vocabulary, but then only the end of a text stops it. */
static bool check_base_model(const struct chat_template *t, const struct tokenizer *tokenizer,
                             const char *path, struct error *err)
{
    static const char *const marks[][2] = {
        {"<|im_start|>", "chatml"},   {"<|start_header_id|>", "llama3"},
        {"<start_of_turn>", "gemma"}, {"[INST]", "mistral"},
        {"<|assistant|>", "phi3"},    {"<｜Assistant｜>", "deepseek-r1"},
        {"<|channel|>", "harmony"},
    };
    struct str eos = json_str(json_object_get(t->variables, "eos_token"));

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (tokenizer_find(tokenizer, str_of(marks[i][0])) >= 0 &&
            !(str_is(eos, "<|endoftext|>") && i == 0) && !str_is(eos, "<|end_of_text|>"))
            return fail(
                err, ERR_MODEL,
                "%s has no chat template, though its vocabulary has a chat model's %s; " CURE, path,
                marks[i][0], marks[i][1]);
    return true;
}

/* Llama 2's and Zephyr's turns are ordinary text, so only the model's name tells of them. */
static bool check_base_name(const struct model_files *files, struct error *err)
{
    static const char *const keys[] = {"_name_or_path", "general.name", "general.finetune"};
    const struct gguf *gguf = checkpoint_gguf(files->checkpoint);
    const json_t *facts = gguf ? gguf_metadata(gguf) : files->config;

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = json_str(json_object_get(facts, keys[i])).data;

        name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
        if (strcasestr(name, "instruct") || strcasestr(name, "chat"))
            return fail(err, ERR_MODEL,
                        "%s has no chat template, though its \"%s\" is \"%.100s\"; " CURE,
                        files->path, keys[i], name, "mistral");
    }
    return true;
}

static json_t *recognise(const json_t *table, const struct model_files *files,
                         const struct tokenizer *tokenizer, const char *architecture,
                         struct error *err)
{
    CLEANUP(chat_template) struct chat_template template = {0};

    if (!chat_template_run(&template, files, tokenizer, err))
        return NULL;
    if (!template.exists) {
        if (!check_base_model(&template, tokenizer, files->path, err) ||
            !check_base_name(files, err))
            return NULL;
        if (strcmp(architecture, "gpt2") != 0)
            log_warning("%s has no chat template, so it is asked as a base model; the setting "
                        "\"chat_format\" says otherwise, or confirms \"plain\"",
                        files->path);
        return json_incref(row_named(table, STR("plain"), err));
    }
    for (size_t i = 0; i < json_array_size(table); i++)
        if (row_matches(json_array_get(table, i), &template, architecture))
            return json_incref(json_array_get(table, i));
    return row_of_template(&template, err);
}

bool chat_format_load(struct chat_format *format, const struct model_files *files,
                      const struct tokenizer *tokenizer, const char *architecture,
                      struct error *err)
{
    const struct embedded *file = embedded_find(embedded_models, "chat-formats.json");
    CLEANUP(json) json_t *table = json_parse(file->content, file->name, ERR_MODEL, err);
    json_t *setting = json_object_get(files->settings, "chat_format"), *row;

    if (!table)
        return false;
    if (!setting || json_is_null(setting))
        row = recognise(table, files, tokenizer, architecture, err);
    else
        row = json_incref(json_is_string(setting) ? row_named(table, json_str(setting), err)
                                                  : setting);
    format->row = row;
    if (!row)
        return false;

    struct fields f = fields_of(row, "\"chat_format\"", ERR_INPUT, err);

    if (row == setting)
        fields_allow(&f, (const char *const[]){"before", "after", "bos", NULL});
    format->name = field_string_or(&f, "name", "custom");
    format->bos = field_bool_or(&f, "bos", false);
    format->before = str_of(field_string(&f, "before"));
    format->after = str_of(field_string(&f, "after"));
    return f.ok;
}

void chat_format_cleanup(struct chat_format *format)
{
    json_decref(format->row);
}

/* Whether the text opens with a `<tag>` or a `[tag]` that the format has. */
static bool opens_with_tag(const struct chat_format *format, struct str text)
{
    char opening = text.data[0];

    if (opening != '<' && opening != '[')
        return false;

    const char *end =
        memchr(text.data, opening == '<' ? '>' : ']', min_size(text.length, LONGEST_TAG));
    struct str tag = {text.data, end ? (size_t)(end - text.data) + 1 : 0};

    return end && (contains(format->before, tag) || contains(format->after, tag));
}

void chat_format_quote(struct buffer *out, const struct chat_format *format, struct str text)
{
    size_t copied = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (opens_with_tag(format, (struct str){text.data + i, text.length - i})) {
            buffer_add(out, (struct str){text.data + copied, i + 1 - copied});
            buffer_add_char(out, ' ');
            copied = i + 1;
        }
    }
    if (copied < text.length)
        buffer_add(out, (struct str){text.data + copied, text.length - copied});
}
