/* Reads the tokenizer.ggml.* keys of a GGUF. They hold a vocabulary, but only name its pipeline. */
#include "text/pipeline.h"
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
static const struct recipe {
    const char *names[6];
    const char *pattern;
    bool gpt2_split; /* after the pattern's */
    bool nfc;
    bool whole_words;
} recipes[] = {
    {{"gpt-2", "phi-2"}, .gpt2_split = true},
    {{"olmo", "mpt"}, .gpt2_split = true, .nfc = true},
    {{"smollm", "starcoder", "refact"}, "\\p{N}", .gpt2_split = true},
    {{"llama-bpe", "llama3", "llama-v3", "lfm2", "falcon3"},
     WORDS("\\p{N}{1,3}"),
     .whole_words = true},
    {{"smaug-bpe", "dbrx"}, WORDS("\\p{N}{1,3}")},
    {{"qwen2", "deepseek-r1-qwen"}, WORDS("\\p{N}"), .nfc = true},
    {{"tekken"}, CASED_WORD "|\\p{N}|" SYMBOLS "[\\r\\n/]*|" SPACES, .whole_words = true},
};

static const struct recipe *read_recipe(struct fields *f)
{
    const char *name = field_string(f, KEY("pre"));

    for (size_t r = 0; r < COUNT_OF(recipes); r++)
        for (size_t i = 0; recipes[r].names[i]; i++)
            if (strcmp(name, recipes[r].names[i]) == 0)
                return &recipes[r];
    field_reject(f, KEY("pre"), "is \"%.60s\", which is not supported", name);
    return NULL;
}

static struct tokenizer *create_byte_level(const struct recipe *recipe, struct error *err)
{
    CLEANUP(json) json_t *nfc = json_pack("{ss}", "type", "NFC");
    CLEANUP(json)
    json_t *steps =
        json_pack("{ss s[{ss s{ss?}} {ss sb sb}]}", "type", "Sequence", "pretokenizers", "type",
                  "Split", "pattern", "Regex", recipe->pattern, "type", "ByteLevel",
                  "add_prefix_space", false, "use_regex", recipe->gpt2_split);

    if (!nfc || !steps)
        return fail(err, ERR_MEMORY, "out of memory");
    if (!recipe->pattern)
        json_array_remove(json_object_get(steps, "pretokenizers"), 0);
    return tokenizer_create(recipe->nfc ? nfc : NULL, steps, err);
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
    const struct recipe *recipe = read_recipe(f);
    const struct gguf_array *merges = read_strings(f, gguf, KEY("merges"));
    CLEANUP(tokenizer)
    struct tokenizer *t = recipe && f->ok ? create_byte_level(recipe, f->err) : NULL;

    if (!t || !read_pieces(t, f, gguf, false))
        return NULL;

    struct bpe_options options = {.unknown = t->unknown, .whole_words = recipe->whole_words};

    t->bpe = bpe_create(&t->vocabulary, options, f->err);
    for (size_t i = 0; t->bpe && i < merges->count; i++)
        if (!bpe_add_merge_line(t->bpe, merges->strings[i], f->err))
            return NULL;
    return t->bpe ? TAKE(t) : NULL;
}

static struct tokenizer *read_sentencepiece(struct fields *f, const struct gguf *gguf)
{
    CLEANUP(tokenizer)
    struct tokenizer *t =
        create_sentencepiece(field_bool_or(f, KEY("add_space_prefix"), true), f->err);

    if (!t || !read_pieces(t, f, gguf, true))
        return NULL;

    struct bpe_options options = {t->unknown, .fuse_unknown = true, .byte_fallback = true};

    t->bpe = bpe_create(&t->vocabulary, options, f->err);
    return t->bpe && bpe_add_merges_by_score(t->bpe, f->err) ? TAKE(t) : NULL;
}

struct tokenizer *tokenizer_from_gguf(const struct gguf *gguf, struct error *err)
{
    struct fields f = fields_of(gguf_metadata(gguf), "the GGUF's tokenizer", ERR_MODEL, err);
    const char *model = field_string(&f, KEY("model"));

    if (strcmp(model, "gpt2") == 0)
        return read_byte_level(&f, gguf);
    if (strcmp(model, "llama") == 0)
        return read_sentencepiece(&f, gguf);
    field_reject(&f, KEY("model"), "is \"%.60s\"; only gpt2 and llama are supported", model);
    return NULL;
}
