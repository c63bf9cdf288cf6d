/* Reads the tokenizer.json of the `tokenizers` library. */
#include "text/pipeline.h"
#include "text/scanner.h"
#include "text/tokenizer.h"
#include "text/tokenizer_config.h"
#include "weights/file_record.h"
#include "weights/mapped_file.h"

/* The file, but for the model's two long lists, which stay where they lie. */
struct outline {
    struct str text;
    json_t *top, *model;
    size_t vocab, merges; /* offsets; 0 if absent */
};

static void outline_cleanup(struct outline *o)
{
    json_decref(o->top);
    json_decref(o->model);
}

static void keep_value(struct scanner *s, json_t *object, struct str key)
{
    json_t *value = scan_value(s);

    if (value && json_object_setn_new_nocheck(object, key.data, key.length, value) != 0)
        s->ok = fail(s->err, ERR_MEMORY, "out of memory");
}

static void outline_model(struct outline *o, struct scanner *s)
{
    for (scan_open(s, '{'); scan_more(s, '}');) {
        struct str key = scan_key(s);

        if (str_is(key, "vocab"))
            o->vocab = scan_skip(s);
        else if (str_is(key, "merges"))
            o->merges = scan_skip(s);
        else
            keep_value(s, o->model, key);
    }
}

static bool outline_read(struct outline *o, struct error *err)
{
    CLEANUP(scanner)
    struct scanner s = scanner_of(o->text, o->text.length - str_without_bom(o->text).length, err);

    if (str_starts_with(o->text, STR("version https://git-lfs")))
        return fail(err, ERR_MODEL, "this is a Git LFS pointer; run `git lfs pull`");
    if (str_starts_with(o->text, STR("\xff\xfe")) || str_starts_with(o->text, STR("\xfe\xff")))
        return fail(err, ERR_MODEL, "this is UTF-16; save it as UTF-8");
    o->top = json_object();
    o->model = json_object();
    if (!o->top || !o->model)
        return fail(err, ERR_MEMORY, "out of memory");
    for (scan_open(&s, '{'); scan_more(&s, '}');) {
        struct str key = scan_key(&s);

        if (str_is(key, "model"))
            outline_model(o, &s);
        else
            keep_value(&s, o->top, key);
    }
    scan_end(&s);
    if (s.ok && !o->vocab)
        return fail(err, ERR_MODEL, "model: \"vocab\" is missing");
    return s.ok;
}

/* {"piece": id, …} */
static bool read_ids(struct vocabulary *v, struct scanner *s)
{
    for (scan_open(s, '{'); scan_more(s, '}');) {
        struct str piece = scan_key(s);
        double id = scan_number(s);

        if (id < 0 || id >= MAX_PIECES || id != (double)(size_t)id)
            return fail(s->err, ERR_MODEL, "the id of \"%.*s\" must be a whole number below %d",
                        STR_BRIEF(piece), MAX_PIECES);
        s->ok = s->ok && vocabulary_add(v, piece, (size_t)id, 0, s->err);
    }
    return s->ok;
}

/* [["piece", score], …] */
static bool read_scores(struct vocabulary *v, struct scanner *s)
{
    for (scan_open(s, '['); scan_more(s, ']');) {
        scan_expect(s, '[');
        struct str piece = scan_string(s);
        scan_expect(s, ',');
        double score = scan_number(s);
        scan_expect(s, ']');
        s->ok = s->ok && vocabulary_add(v, piece, v->count, (float)score, s->err);
    }
    return s->ok;
}

/* ["left right", …] or [["left", "right"], …] */
static bool read_merges(struct bpe *bpe, struct scanner *s)
{
    for (scan_open(s, '['); scan_more(s, ']');) {
        if (scan_peek(s) == '"') {
            struct str line = scan_string(s);

            s->ok = s->ok && bpe_add_merge_line(bpe, line, s->err);
            continue;
        }
        scan_expect(s, '[');
        struct str left = scan_string(s);
        scan_expect(s, ',');
        struct str right = scan_string(s);
        scan_expect(s, ']');
        s->ok = s->ok && bpe_add_merge(bpe, left, right, s->err);
    }
    return s->ok;
}

static bool read_added_token(struct tokenizer *t, const json_t *spec, struct error *err)
{
    struct fields f = fields_of(spec, "added_tokens", ERR_MODEL, err);
    size_t id = field_size(&f, "id", 0, MAX_PIECES - 1);
    struct added_token token = {
        .spelling = json_str(field_get(&f, "content")),
        .control = field_bool_or(&f, "special", false),
        .lstrip = field_bool_or(&f, "lstrip", false),
        .rstrip = field_bool_or(&f, "rstrip", false),
        .single_word = field_bool_or(&f, "single_word", false),
    };
    bool normalized = field_bool_or(&f, "normalized", !token.control);

    if (token.spelling.length == 0)
        field_reject(&f, "content", "must be some text");
    if (!f.ok)
        return false;
    token.id = vocabulary_find(&t->vocabulary, token.spelling);
    if (token.id < 0) {
        if (!vocabulary_add(&t->vocabulary, token.spelling, id, 0, err))
            return false;
        token.id = (int32_t)id;
        t->vocabulary.pieces[id].extra = true;
    }
    return tokenizer_add_token(t, token, normalized, err);
}

/* A token that is listed twice is a control token if either listing says so. */
static void settle(struct added_set *set, const struct vocabulary *vocabulary)
{
    for (size_t i = 0; i < set->count; i++)
        set->tokens[i].control |= vocabulary->pieces[set->tokens[i].id].control;
    added_set_sort(set);
}

static bool read_added_tokens(struct tokenizer *t, const json_t *list, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_added_token(t, json_array_get(list, i), err))
            return false;
    settle(&t->raw_tokens, &t->vocabulary);
    settle(&t->normalized_tokens, &t->vocabulary);
    return true;
}

static void read_unknown(struct tokenizer *t, struct fields *f, const char *absent)
{
    const char *name = field_string_or(f, "unk_token", absent);

    t->unknown = name ? vocabulary_find(&t->vocabulary, str_of(name)) : -1;
    if (name && t->unknown < 0)
        field_reject(f, "unk_token", "is not in the vocabulary");
}

static bool make_bpe(struct tokenizer *t, struct fields *f, const struct outline *o)
{
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    CLEANUP(scanner) struct scanner merges = scanner_of(o->text, o->merges, f->err);

    fields_allow(f, (const char *const[]){"type", "dropout", "unk_token", affixes[0], affixes[1],
                                          "fuse_unk", "byte_fallback", "ignore_merges", NULL});
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (*field_string_or(f, affixes[i], ""))
            field_reject(f, affixes[i], "is not supported for BPE");
    if (field_number_or(f, "dropout", 0, 1, 0) > 0)
        field_reject(f, "dropout", "is not supported");
    if (!o->merges)
        field_reject(f, "merges", "is missing");
    read_unknown(t, f, NULL);

    struct bpe_options options = {
        .unknown = t->unknown,
        .fuse_unknown = field_bool_or(f, "fuse_unk", false),
        .byte_fallback = field_bool_or(f, "byte_fallback", false),
        .whole_words = field_bool_or(f, "ignore_merges", false),
    };

    t->bpe = f->ok ? bpe_create(&t->vocabulary, options, f->err) : NULL;
    return t->bpe && read_merges(t->bpe, &merges);
}

static bool make_wordpiece(struct tokenizer *t, struct fields *f)
{
    const char *prefix = field_string_or(f, "continuing_subword_prefix", "##");

    fields_allow(f, (const char *const[]){"type", "unk_token", "continuing_subword_prefix",
                                          "max_input_chars_per_word", NULL});
    read_unknown(t, f, "[UNK]");
    t->wordpiece.unknown = t->unknown;
    t->wordpiece.max_characters =
        field_size_or(f, "max_input_chars_per_word", 1, WORDPIECE_MAX_CHARACTERS, 100);
    if (strlen(prefix) > WORDPIECE_MAX_PREFIX)
        field_reject(f, "continuing_subword_prefix", "is too long");
    else
        memcpy(t->wordpiece.prefix, prefix, strlen(prefix));
    return f->ok;
}

static bool make_unigram(struct tokenizer *t, struct fields *f)
{
    fields_allow(f, (const char *const[]){"type", "unk_id", "byte_fallback", NULL});
    if (field_bool_or(f, "byte_fallback", false))
        field_reject(f, "byte_fallback", "is not supported for Unigram");
    t->unknown = (int32_t)field_size(f, "unk_id", 0, t->vocabulary.count - 1);
    t->unigram = f->ok ? unigram_create(&t->vocabulary, t->unknown, f->err) : NULL;
    return t->unigram;
}

static struct tokenizer *build(const struct outline *o, struct error *err)
{
    enum { BPE, UNIGRAM, WORDPIECE };
    static const char *const types[] = {"BPE", "Unigram", "WordPiece", NULL};
    struct fields top = fields_of(o->top, "the top level", ERR_MODEL, err);
    struct fields model = fields_of(o->model, "model", ERR_MODEL, err);
    CLEANUP(scanner) struct scanner vocab = scanner_of(o->text, o->vocab, err);
    int shape = o->merges ? BPE : scan_peek(&vocab) == '[' ? UNIGRAM : WORDPIECE;
    int type = field_choice_or(&model, "type", types, shape); /* old files name none */
    const json_t *added = field_array(&top, "added_tokens");

    /* The last four frame, pad or decode sequences, which is a family's business. */
    fields_allow(&top,
                 (const char *const[]){"version", "added_tokens", "normalizer", "pre_tokenizer",
                                       "post_processor", "truncation", "padding", "decoder", NULL});
    if (!top.ok || !model.ok)
        return NULL;

    CLEANUP(tokenizer)
    struct tokenizer *t =
        tokenizer_create(field_get(&top, "normalizer"), field_get(&top, "pre_tokenizer"), err);

    if (!t || !(type == UNIGRAM ? read_scores : read_ids)(&t->vocabulary, &vocab))
        return NULL;
    if (t->vocabulary.count == 0)
        return fail(err, ERR_MODEL, "model: \"vocab\" is empty");
    if (!read_added_tokens(t, added, err))
        return NULL;
    if (type == BPE)
        return make_bpe(t, &model, o) ? TAKE(t) : NULL;
    return (type == UNIGRAM ? make_unigram : make_wordpiece)(t, &model) ? TAKE(t) : NULL;
}

static struct tokenizer *parse(struct str json, const json_t *config, const char *class_name,
                               const char *name, struct error *err)
{
    CLEANUP(outline) struct outline outline = {json};
    bool read =
        outline_read(&outline, err) && tokenizer_config_apply(outline.top, config, class_name, err);
    struct tokenizer *tokenizer = read ? build(&outline, err) : NULL;

    return tokenizer ? tokenizer : fail_within(err, "%s", name);
}

struct tokenizer *tokenizer_parse(struct str json, const char *name, struct error *err)
{
    return parse(json, NULL, NULL, name, err);
}

struct tokenizer *tokenizer_load(const char *folder, struct error *err)
{
    return tokenizer_load_as(folder, NULL, err);
}

struct tokenizer *tokenizer_load_as(const char *folder, const char *class_name, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/tokenizer.json", folder);
    CLEANUP(mem) char *config_path = mem_printf(err, "%s/tokenizer_config.json", folder);
    CLEANUP(mapped_file) struct mapped_file file = {0};
    CLEANUP(json) json_t *config = NULL;

    if (!path || !config_path || !mapped_file_open(&file, path, err) ||
        !file_record_read_json(config_path, true, &config, err))
        return NULL;

    struct str text = mapped_file_bytes(&file);

    return file_record_note(path, &text, err) ? parse(text, config, class_name, path, err) : NULL;
}
