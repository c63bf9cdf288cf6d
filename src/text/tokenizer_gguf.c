/* Reads the tokenizer.ggml.* keys of a GGUF. They hold a vocabulary, but only name its pipeline. */
#include "base/log.h"
#include "text/pipeline.h"
#include "text/tokenizer.h"
#include "weights/gguf.h"

#define KEY(name) "tokenizer.ggml." name

enum token_type { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE };

#define CONTRACTIONS "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEADER "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORD LEADER UPPER "*" LOWER "+|" LEADER UPPER "+" LOWER "*"
#define SYMBOLS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define WORDS(digits) CONTRACTIONS "|" LEADER "\\p{L}+|" digits "|" SYMBOLS "[\\r\\n]*|" SPACES

/* What the tokenizer.json of the models with each "pre" name does before it spells bytes. */
static const struct split_rule {
    const char *names[6];
    const char *patterns[5]; /* each splits what the one before it left */
    bool nfc;
    bool whole_words;
} rules[] = {
    {{"default"}, {"[\\p{P}$+<=>^~|]+", GPT2_WORDS, "\\p{N}+", "[0-9]{3}"}}, /* llama.cpp's own */
    {{"gpt-2", "phi-2"}, {GPT2_WORDS}},
    {{"olmo", "mpt"}, {GPT2_WORDS}, .nfc = true},
    {{"smollm", "starcoder", "refact"}, {"\\p{N}", GPT2_WORDS}},
    {{"llama-bpe", "llama3", "llama-v3", "lfm2", "falcon3"},
     {WORDS("\\p{N}{1,3}")},
     .whole_words = true},
    {{"smaug-bpe", "dbrx"}, {WORDS("\\p{N}{1,3}")}},
    {{"gpt-4o"},
     {LEADER UPPER "*" LOWER "+" CONTRACTIONS "?|" LEADER UPPER "+" LOWER "*" CONTRACTIONS
                   "?|\\p{N}{1,3}|" SYMBOLS "[\\r\\n/]*|" SPACES},
     .whole_words = true},
    {{"qwen2", "deepseek-r1-qwen"}, {QWEN2_WORDS}, .nfc = true},
    {{"qwen35"}, {QWEN3_5_WORDS}, .nfc = true},
    {{"stablelm2"}, {QWEN2_WORDS}},
    {{"falcon"}, {"[\\p{P}$+<=>^~|`]+", GPT2_WORDS, "[0-9]{3}"}},
    {{"tekken"}, {CASED_WORD "|\\p{N}|" SYMBOLS "[\\r\\n/]*|" SPACES}, .whole_words = true},
};

static const struct split_rule *read_split_rule(struct fields *f)
{
    const char *name = field_string_or(f, KEY("pre"), "default");

    if (!field_get(f, KEY("pre")))
        log_warning("the GGUF has no " KEY(
            "pre") ", so text is split by llama.cpp's default rule, "
                   "which may not be the model's own; a newer conversion would say");
    for (size_t r = 0; r < COUNT_OF(rules); r++)
        for (size_t i = 0; rules[r].names[i]; i++)
            if (strcmp(name, rules[r].names[i]) == 0)
                return &rules[r];
    field_reject(f, KEY("pre"), "is \"%.60s\", which is not supported", name);
    return NULL;
}

static struct tokenizer *create_byte_level(const struct split_rule *rule, bool composes,
                                           struct error *err)
{
    CLEANUP(json) json_t *nfc = json_pack("{ss}", "type", "NFC");
    CLEANUP(json)
    json_t *steps = json_pack("{ss s[{ss sb sb}]}", "type", "Sequence", "pretokenizers", "type",
                              "ByteLevel", "add_prefix_space", false, "use_regex", false);
    bool ok = nfc && steps;

    for (size_t i = 0; ok && rule->patterns[i]; i++)
        ok = json_array_insert_new(json_object_get(steps, "pretokenizers"), i,
                                   json_pack("{ss s{ss}}", "type", "Split", "pattern", "Regex",
                                             rule->patterns[i])) == 0;
    if (!ok)
        return fail(err, ERR_MEMORY, "out of memory");
    return tokenizer_create(rule->nfc || composes ? nfc : NULL, steps, err);
}

static struct tokenizer *create_sentencepiece(bool opening_space, struct error *err)
{
    CLEANUP(json)
    json_t *steps = json_pack("{ss s[{ss ss} {ss s{ss} ss}]}", "type", "Sequence", "normalizers",
                              "type", "Prepend", "prepend", opening_space ? " " : "", "type",
                              "Replace", "pattern", "String", " ", "content", "\u2581");

    return steps ? tokenizer_create(steps, NULL, err) : fail(err, ERR_MEMORY, "out of memory");
}

static const struct gguf_array *read_strings(struct fields *f, const struct gguf *gguf,
                                             const char *key)
{
    const struct gguf_array *array = gguf_array(gguf, key);

    if (!array || (!array->strings && array->count > 0))
        field_reject(f, key, "must be a list of strings");
    return array;
}

static const struct gguf_array *read_numbers(struct fields *f, const struct gguf *gguf,
                                             const char *key, size_t count)
{
    const struct gguf_array *array = gguf_array(gguf, key);

    if (!array || array->strings || array->count != count)
        field_reject(f, key, "must hold a number for each token");
    return array;
}

static bool add_piece(struct tokenizer *t, struct str spelling, double type, double score,
                      struct error *err)
{
    int32_t id = (int32_t)t->vocabulary.count;
    bool control = type == UNKNOWN || type == CONTROL;

    if (!vocabulary_add(&t->vocabulary, spelling, (size_t)id, (float)score, err))
        return false;
    if (type == UNKNOWN)
        t->unknown = id;
    t->vocabulary.pieces[id].extra = type == UNUSED;
    return (!control && type != USER_DEFINED) ||
           tokenizer_add_token(t, (struct added_token){spelling, id, control}, false, err);
}

static bool read_pieces(struct tokenizer *t, struct fields *f, const struct gguf *gguf, bool scored)
{
    const struct gguf_array *pieces = read_strings(f, gguf, KEY("tokens"));

    if (f->ok && pieces->count == 0)
        field_reject(f, KEY("tokens"), "is empty");
    if (!f->ok)
        return false;

    const struct gguf_array *types = read_numbers(f, gguf, KEY("token_type"), pieces->count);
    const struct gguf_array *scores =
        scored ? read_numbers(f, gguf, KEY("scores"), pieces->count) : NULL;

    for (size_t i = 0; f->ok && i < pieces->count; i++)
        f->ok = add_piece(t, pieces->strings[i], gguf_number(types, i),
                          scores ? gguf_number(scores, i) : 0, f->err);
    added_set_sort(&t->raw_tokens);
    return f->ok;
}

static struct tokenizer *read_byte_level(struct fields *f, const struct gguf *gguf)
{
    const struct split_rule *rule = read_split_rule(f);
    bool composes = field_bool_or(f, KEY("normalizer.nfc"), false);
    const struct gguf_array *merges = read_strings(f, gguf, KEY("merges"));
    CLEANUP(tokenizer)
    struct tokenizer *t = rule && f->ok ? create_byte_level(rule, composes, f->err) : NULL;

    if (!t || !read_pieces(t, f, gguf, false))
        return NULL;

    struct bpe_options options = {.unknown = t->unknown, .whole_words = rule->whole_words};

    t->bpe = bpe_create(&t->vocabulary, options, f->err);
    for (size_t i = 0; t->bpe && i < merges->count; i++)
        if (!bpe_add_merge_line(t->bpe, merges->strings[i], f->err))
            return NULL;
    return t->bpe ? TAKE(t) : NULL;
}

static struct tokenizer *read_sentencepiece(struct fields *f, const struct gguf *gguf)
{
    /* Gemma opens a text with no space, which Ollama's files do not say. */
    bool gemma = str_is(json_str(field_get(f, "general.architecture")), "gemma3");

    if (field_bool_or(f, KEY("normalizer.nfc"), false))
        field_reject(f, KEY("normalizer.nfc"), "is not supported for the llama model");

    CLEANUP(tokenizer)
    struct tokenizer *t =
        create_sentencepiece(field_bool_or(f, KEY("add_space_prefix"), !gemma), f->err);

    if (!t || !read_pieces(t, f, gguf, true))
        return NULL;

    struct bpe_options options = {t->unknown, .fuse_unknown = true, .byte_fallback = true};

    t->bpe = bpe_create(&t->vocabulary, options, f->err);
    return t->bpe && bpe_add_merges_by_score(t->bpe, f->err) ? TAKE(t) : NULL;
}

static void refuse_switches(struct fields *f, const struct gguf *gguf)
{
    static const char *const switches[] = {KEY("normalizer.lowercase"),
                                           KEY("normalizer.strip_accents"),
                                           KEY("remove_extra_whitespaces")};

    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (field_bool_or(f, switches[i], false))
            field_reject(f, switches[i], "is not supported");
    if (gguf_array(gguf, KEY("precompiled_charsmap")))
        field_reject(f, KEY("precompiled_charsmap"), "is not supported");
    field_choice_or(f, KEY("metaspace.prepend_scheme"), (const char *const[]){"never", NULL}, 0);
}

struct tokenizer *tokenizer_from_gguf(const struct gguf *gguf, struct error *err)
{
    struct fields f = fields_of(gguf_metadata(gguf), "the GGUF's tokenizer", ERR_MODEL, err);
    const char *model = field_string(&f, KEY("model"));

    refuse_switches(&f, gguf);
    if (strcmp(model, "gpt2") == 0)
        return read_byte_level(&f, gguf);
    if (strcmp(model, "llama") == 0)
        return read_sentencepiece(&f, gguf);
    field_reject(&f, KEY("model"), "is \"%.60s\"; only gpt2 and llama are supported", model);
    return NULL;
}
