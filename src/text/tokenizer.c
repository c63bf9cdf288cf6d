#include "text/tokenizer.h"
#include "text/pipeline.h"

/* Text is encoded a block at a time, which bounds the work of every stage and lets a limit stop
 * it early. A block ends where a word does, unless none ends within the longer size. */
enum { BLOCK_BYTES = 4 << 10, MAX_BLOCK_BYTES = 32 << 10 };

struct tokenizer *tokenizer_create(const json_t *normalizer, const json_t *pretokenizer,
                                   struct error *err)
{
    CLEANUP(tokenizer) struct tokenizer *t = mem_alloc(1, sizeof *t, err);

    if (!t)
        return NULL;
    t->unknown = -1;
    t->normalizer = normalizer_create(normalizer, err);
    t->pretokenizer = t->normalizer ? pretokenizer_create(pretokenizer, err) : NULL;
    return t->pretokenizer ? TAKE(t) : NULL;
}

bool tokenizer_add_token(struct tokenizer *tokenizer, struct added_token token, bool normalized,
                         struct error *err)
{
    struct piece *piece = &tokenizer->vocabulary.pieces[token.id];
    CLEANUP(normalizer_scratch) struct normalizer_scratch room = {0};
    struct fragment spelling = {token.spelling};

    token.control |= piece->control || added_looks_like_control(token.spelling);
    piece->added = true;
    piece->control = token.control;
    if (!normalized)
        return added_set_add(&tokenizer->raw_tokens, token, err);
    if (!normalizer_run(tokenizer->normalizer, &room, &spelling, err))
        return false;
    token.spelling = spelling.text;
    return added_set_add(&tokenizer->normalized_tokens, token, err);
}

void tokenizer_destroy(struct tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    added_set_cleanup(&tokenizer->raw_tokens);
    normalizer_destroy(tokenizer->normalizer);
    added_set_cleanup(&tokenizer->normalized_tokens);
    pretokenizer_destroy(tokenizer->pretokenizer);
    bpe_destroy(tokenizer->bpe);
    unigram_destroy(tokenizer->unigram);
    vocabulary_cleanup(&tokenizer->vocabulary);
    mem_free(tokenizer);
}

/* One call's work. */
struct encoding {
    const struct tokenizer *tokenizer;
    bool markup;
    struct tokens *out;
    struct normalizer_scratch normalizing;
    struct pretokenizer_scratch splitting;
    struct bpe_scratch merging;
};

static void encoding_cleanup(struct encoding *e)
{
    normalizer_scratch_cleanup(&e->normalizing);
    pretokenizer_scratch_cleanup(&e->splitting);
    bpe_scratch_cleanup(&e->merging);
}

static bool encode_word(void *context, struct str word, struct error *err)
{
    struct encoding *e = context;
    const struct tokenizer *t = e->tokenizer;

    if (t->bpe)
        return bpe_encode(t->bpe, &e->merging, word, e->out, err);
    if (t->unigram)
        return unigram_encode(t->unigram, word, e->out, err);
    return wordpiece_encode(&t->wordpiece, &t->vocabulary, word, e->out, err);
}

typedef bool stage(struct encoding *e, struct fragment in, struct error *err);

/* Cuts out a set's tokens, and hands the text between them to the next stage. */
static bool encode_around(struct encoding *e, const struct added_set *set, stage *next,
                          struct fragment in, struct error *err)
{
    for (size_t at = 0; at < in.text.length;) {
        struct added_match match = added_set_find(set, in.text, at, e->markup);

        if (!next(e, fragment_between(in, at, match.start), err) ||
            (match.id >= 0 && !tokens_add(e->out, &match.id, 1, err)))
            return false;
        at = match.end;
    }
    return true;
}

static bool encode_normalized(struct encoding *e, struct fragment in, struct error *err)
{
    return pretokenizer_run(e->tokenizer->pretokenizer, &e->splitting, in, err);
}

static bool encode_raw(struct encoding *e, struct fragment in, struct error *err)
{
    return normalizer_run(e->tokenizer->normalizer, &e->normalizing, &in, err) &&
           encode_around(e, &e->tokenizer->normalized_tokens, encode_normalized, in, err);
}

/* A space after a letter parts tokens in every pipeline, and punctuation after one in most. */
static size_t block_end(struct str text)
{
    size_t at = BLOCK_BYTES, punctuation = 0;
    bool after_letter = false;

    while (at < text.length && utf8_continues(text.data[at]))
        at++;
    for (size_t next = at; at < text.length && at < MAX_BLOCK_BYTES; at = next) {
        int32_t code = utf8_next(text, &next);

        if (after_letter && code == ' ')
            return at;
        if (after_letter && code != '\'' && code != '_' && unicode_is_punctuation(code))
            punctuation = at;
        after_letter = unicode_is_letter(code);
    }
    if (at >= text.length)
        return text.length;
    return punctuation ? punctuation : at;
}

static bool encode(const struct tokenizer *tokenizer, struct fragment in, bool markup, size_t limit,
                   struct tokens *out, struct error *err)
{
    CLEANUP(encoding) struct encoding e = {tokenizer, markup, out};

    e.splitting.take_word = encode_word;
    e.splitting.context = &e;
    while (in.text.length > 0 && out->count <= limit) {
        struct fragment block = fragment_between(in, 0, block_end(in.text));

        if (!utf8_is_valid(block.text))
            return fail(err, ERR_REQUEST, "the text is not valid UTF-8");
        if (!encode_around(&e, &tokenizer->raw_tokens, encode_raw, block, err))
            return false;
        in.text = text_between(in.text, block.text.length, in.text.length);
        in.opening = OPENS_NOTHING;
    }
    return true;
}

bool tokenizer_encode(const struct tokenizer *tokenizer, struct str text, size_t limit,
                      struct tokens *out, struct error *err)
{
    return encode(tokenizer, (struct fragment){text, OPENS_TEXT}, false, limit, out, err);
}

bool tokenizer_encode_continued(const struct tokenizer *tokenizer, struct str text, size_t limit,
                                struct tokens *out, struct error *err)
{
    return encode(tokenizer, (struct fragment){text, OPENS_NOTHING}, false, limit, out, err);
}

bool tokenizer_encode_markup(const struct tokenizer *tokenizer, struct str text, struct tokens *out,
                             struct error *err)
{
    return encode(tokenizer, (struct fragment){text, OPENS_TEXT}, true, SIZE_MAX, out, err);
}

size_t tokenizer_size(const struct tokenizer *tokenizer)
{
    return tokenizer->vocabulary.count;
}

int32_t tokenizer_find(const struct tokenizer *tokenizer, struct str piece)
{
    return vocabulary_find(&tokenizer->vocabulary, piece);
}

struct str tokenizer_spelling(const struct tokenizer *tokenizer, size_t id)
{
    return id < tokenizer->vocabulary.count
               ? vocabulary_spelling(&tokenizer->vocabulary, (int32_t)id)
               : STR("");
}

int32_t tokenizer_unknown(const struct tokenizer *tokenizer)
{
    return tokenizer->unknown;
}

bool tokenizer_starts_character(const struct tokenizer *tokenizer, int32_t id)
{
    struct str spelling = vocabulary_spelling(&tokenizer->vocabulary, id);

    if (!tokenizer->bpe || tokenizer->vocabulary.pieces[id].added || spelling.length == 0)
        return true;
    if (!pretokenizer_spells_bytes(tokenizer->pretokenizer))
        return !bpe_is_continuation_byte(tokenizer->bpe, id);

    int32_t first = utf8_next(spelling, &(size_t){0});

    for (int byte = 0x80; first >= 0x80 && byte < 0xc0; byte++)
        if (pretokenizer_byte_spelling((uint8_t)byte) == first)
            return false;
    return true;
}
