#include "text/tokenizer_config.h"

#include "base/fields.h"
#include "base/mem.h"
#include "text/pretokenizer.h"

static bool has_type(const json_t *step, const char *type)
{
    return str_is(json_str(json_object_get(step, "type")), type);
}

/* A class that is named brings its defaults. Without one, a missing key changes nothing. */
static bool set_bert_switches(json_t *normalizer, struct fields *f, bool has_class)
{
    static const char *const keys[][2] = {
        {"do_lower_case", "lowercase"},
        {"tokenize_chinese_chars", "handle_chinese_chars"},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if ((has_class || field_get(f, keys[i][0])) &&
            json_object_set(normalizer, keys[i][1],
                            json_boolean(field_bool_or(f, keys[i][0], true))) != 0)
            return false;
    if (field_get(f, "strip_accents"))
        return json_object_set(normalizer, "strip_accents",
                               json_boolean(field_bool_or(f, "strip_accents", false))) == 0;
    if (has_class)
        json_object_del(normalizer, "strip_accents"); /* it then follows the lower case */
    return true;
}

static bool lower_first(json_t *top)
{
    json_t *steps = json_pack("{ss s[{ss} O*]}", "type", "Sequence", "normalizers", "type",
                              "Lowercase", field_get(&(struct fields){top}, "normalizer"));

    return json_object_set_new(top, "normalizer", steps) == 0;
}

/* The classes of Qwen2 and Qwen3.5 each bring their own pattern, and are found with the other's. */
static bool set_qwen_pattern(json_t *splitter, const char *own)
{
    json_t *first = json_array_get(json_object_get(splitter, "pretokenizers"), 0);
    json_t *pattern = json_object_get(first, "pattern");
    struct str regex = json_str(json_object_get(pattern, "Regex"));

    return (!str_is(regex, QWEN2_WORDS) && !str_is(regex, QWEN3_5_WORDS)) ||
           json_object_set_new(pattern, "Regex", json_string(own)) == 0;
}

bool tokenizer_config_apply(json_t *top, const json_t *config, const char *class_name,
                            struct error *err)
{
    struct fields f = fields_of(config, "tokenizer_config.json", ERR_MODEL, err);
    struct str class = str_of(class_name ? class_name : field_string_or(&f, "tokenizer_class", ""));
    json_t *normalizer = json_object_get(top, "normalizer");
    json_t *splitter = json_object_get(top, "pre_tokenizer");
    bool ok = true;

    /* These two classes take the file as it is. */
    if (str_starts_with(class, STR("PreTrainedTokenizer")) || str_is(class, "TokenizersBackend"))
        return f.ok;
    if (has_type(normalizer, "BertNormalizer"))
        ok = set_bert_switches(normalizer, &f, class.length > 0);
    else if (str_starts_with(class, STR("DebertaV2")) && field_bool_or(&f, "do_lower_case", false))
        ok = lower_first(top);
    else if (str_starts_with(class, STR("Qwen2Tokenizer")))
        ok = set_qwen_pattern(splitter, QWEN2_WORDS);
    else if (str_starts_with(class, STR("Qwen3_5Tokenizer")))
        ok = set_qwen_pattern(splitter, QWEN3_5_WORDS);
    if (ok && has_type(splitter, "ByteLevel") && field_get(&f, "add_prefix_space"))
        ok = json_object_set(splitter, "add_prefix_space",
                             json_boolean(field_bool_or(&f, "add_prefix_space", false))) == 0;
    if (!ok)
        return fail(err, ERR_MEMORY, "out of memory");
    return f.ok;
}
