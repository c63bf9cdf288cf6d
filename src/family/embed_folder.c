#include "family/embed_folder.h"

#include "family/config_file.h"
#include "net/encoder.h"

#include <math.h>

const char *const embed_similarity_names[] = {"cosine", "dot", "euclidean", "manhattan", NULL};

static bool is_module(const json_t *module, struct str class_name)
{
    return str_ends_with(json_str(json_object_get(module, "type")), class_name);
}

/* Older folders have a switch for each mode, and newer ones name it. */
static enum pooling pooling_of(struct fields *config)
{
    static const char *const others[] = {"pooling_mode_max_tokens", "pooling_mode_lasttoken",
                                         "pooling_mode_weightedmean_tokens",
                                         "pooling_mode_mean_sqrt_len_tokens"};
    static const char *const names[] = {"mean", "cls", NULL};

    encoder_require_switch(config, "include_prompt", true, true);
    if (field_get(config, "pooling_mode"))
        return field_choice_or(config, "pooling_mode", names, POOLING_MEAN);

    bool cls = field_bool_or(config, "pooling_mode_cls_token", false);

    for (size_t i = 0; i < COUNT_OF(others); i++)
        encoder_require_switch(config, others[i], false, false);
    encoder_require_switch(config, "pooling_mode_mean_tokens", !cls, true);
    return cls ? POOLING_CLS : POOLING_MEAN;
}

static bool read_pooling(struct embed_folder *folder, const char *path, const json_t *module,
                         struct error *err)
{
    struct str place = json_str(json_object_get(module, "path"));
    CLEANUP(mem) char *name = mem_printf(err, "%.*s/config.json", STR_BRIEF(place));

    if (!name)
        return false;
    if (strstr(name, ".."))
        return fail(err, ERR_MODEL, "%s/modules.json: a module lies outside the folder", path);

    CLEANUP(config_file)
    struct config_file config = config_file_read(path, name, FILE_REQUIRED, err);

    folder->pooling = pooling_of(&config.fields);
    return config.fields.ok;
}

static bool read_modules(struct embed_folder *folder, const char *path, const json_t *modules,
                         struct error *err)
{
    const json_t *first = json_array_get(modules, 0);

    if (!is_module(first, STR(".Transformer")) ||
        json_str(json_object_get(first, "path")).length > 0 ||
        !is_module(json_array_get(modules, 1), STR(".Pooling")))
        return fail(err, ERR_MODEL,
                    "%s/modules.json must list a Transformer in the folder itself, then a Pooling",
                    path);
    folder->normalizes = json_array_size(modules) > 2;
    for (size_t i = 2; i < json_array_size(modules); i++) {
        const json_t *module = json_array_get(modules, i);
        struct str type = json_str(json_object_get(module, "type"));

        if (!is_module(module, STR(".Normalize")))
            return fail(err, ERR_MODEL, "%s/modules.json: the module \"%.*s\" is not supported",
                        path, STR_BRIEF(type));
    }
    return read_pooling(folder, path, json_array_get(modules, 1), err);
}

static void refuse_other_inputs(struct fields *config)
{
    static const char *const keys[] = {"processing_kwargs", "query_length",  "document_length",
                                       "query_expansion",   "model_args",    "model_kwargs",
                                       "config_args",       "config_kwargs", "tokenizer_args",
                                       "processor_kwargs"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = field_get(config, keys[i]);

        if (value && (!json_is_object(value) || json_object_size(value) > 0))
            field_reject(config, keys[i], "is not supported");
    }
    field_choice_or(config, "transformer_task", (const char *const[]){"feature-extraction", NULL},
                    0);
    field_choice_or(config, "module_output_name", (const char *const[]){"token_embeddings", NULL},
                    0);
}

static bool read_transformer(struct embed_folder *folder, const char *path, struct error *err)
{
    CLEANUP(config_file)
    struct config_file tokenizer =
        config_file_read(path, "tokenizer_config.json", FILE_OPTIONAL, err);
    double longest = field_number_or(&tokenizer.fields, "model_max_length", 8, INFINITY, INFINITY);

    if (!tokenizer.fields.ok)
        return false;

    CLEANUP(config_file)
    struct config_file config =
        config_file_read(path, "sentence_bert_config.json", FILE_OPTIONAL, err);

    longest = field_number_or(&config.fields, "max_seq_length", 8, INFINITY, longest);
    folder->max_tokens = (size_t)fmin(longest, LONGEST_ENCODER_PATH);
    folder->lower_case = field_bool_or(&config.fields, "do_lower_case", false);
    refuse_other_inputs(&config.fields);
    return config.fields.ok;
}

static bool read_model_config(struct embed_folder *folder, const char *path, struct error *err)
{
    CLEANUP(config_file)
    struct config_file config =
        config_file_read(path, "config_sentence_transformers.json", FILE_OPTIONAL, err);
    struct fields *f = &config.fields;
    const char *default_name = field_string_or(f, "default_prompt_name", "");

    field_choice_or(f, "model_type", (const char *const[]){"SentenceTransformer", NULL}, 0);
    folder->similarity =
        field_choice_or(f, "similarity_fn_name", embed_similarity_names, SIMILARITY_COSINE);
    folder->dimensions = field_size_or(f, "truncate_dim", 1, 1 << 20, SIZE_MAX);
    f->object = field_object(f, "prompts");

    const char *by_default = field_string_or(f, default_name, "");
    const char *document = field_string_or(f, "document", "");

    buffer_add(&folder->query_prefix, str_of(field_string_or(f, "query", by_default)));
    buffer_add(&folder->document_prefix,
               str_of(*document ? document : field_string_or(f, "passage", by_default)));
    return f->ok && buffer_check(&folder->query_prefix, err) &&
           buffer_check(&folder->document_prefix, err);
}

bool embed_folder_read(struct embed_folder *folder, const char *path, const json_t *modules,
                       struct error *err)
{
    return read_modules(folder, path, modules, err) && read_transformer(folder, path, err) &&
           read_model_config(folder, path, err);
}

void embed_folder_cleanup(struct embed_folder *folder)
{
    buffer_cleanup(&folder->query_prefix);
    buffer_cleanup(&folder->document_prefix);
}
