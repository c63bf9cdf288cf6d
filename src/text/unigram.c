#include "text/unigram.h"

#include "text/sentencepiece.h"

/* The library is given only the pieces that plain text may become, so its ids are not ours. */
struct unigram {
    struct sentencepiece_model *processor;
    int32_t ids[];
};

/* Of sentencepiece_model.proto: a field's number and wire type, and the kinds of piece. */
enum { TAG_PIECE = 1 << 3 | 2, TAG_TEXT = 1 << 3 | 2, TAG_SCORE = 2 << 3 | 5, TAG_KIND = 3 << 3 };
enum { KIND_NORMAL = 1, KIND_UNKNOWN = 2 };

/* A normalizer_spec with add_dummy_prefix, remove_extra_whitespaces and escape_whitespaces off. */
#define NO_NORMALIZER "\x1a\x06\x18\x00\x20\x00\x28\x00"

static void add_piece(struct buffer *model, struct str text, float score, uint8_t kind)
{
    size_t size = text.length + 10; /* both lengths are written as varints of two bytes */
    uint32_t bits;

    memcpy(&bits, &score, sizeof bits);

    const uint8_t head[] = {TAG_PIECE, (uint8_t)(size | 0x80),        (uint8_t)(size >> 7),
                            TAG_TEXT,  (uint8_t)(text.length | 0x80), (uint8_t)(text.length >> 7)};
    const uint8_t tail[] = {TAG_SCORE,
                            (uint8_t)bits,
                            (uint8_t)(bits >> 8),
                            (uint8_t)(bits >> 16),
                            (uint8_t)(bits >> 24),
                            TAG_KIND,
                            kind};

    buffer_add(model, (struct str){(const char *)head, sizeof head});
    buffer_add(model, text);
    buffer_add(model, (struct str){(const char *)tail, sizeof tail});
}

struct unigram *unigram_create(const struct vocabulary *vocabulary, int32_t unknown,
                               struct error *err)
{
    CLEANUP(unigram)
    struct unigram *u = mem_alloc(1, sizeof *u + (vocabulary->count + 1) * sizeof *u->ids, err);
    CLEANUP(buffer) struct buffer model = {0};
    size_t count = 0;

    if (!u)
        return NULL;
    add_piece(&model, STR("\xff"), 0, KIND_UNKNOWN); /* a name that no text can spell */
    u->ids[count++] = unknown;
    for (int32_t id = 0; (size_t)id < vocabulary->count; id++) {
        struct str text = vocabulary_spelling(vocabulary, id);

        if (id == unknown || vocabulary_find_plain(vocabulary, text) != id ||
            memchr(text.data, '\0', text.length)) /* the library's trie cannot hold a NUL */
            continue;
        add_piece(&model, text, vocabulary->pieces[id].score, KIND_NORMAL);
        u->ids[count++] = id;
    }
    buffer_add(&model, STR(NO_NORMALIZER));
    if (buffer_check(&model, err))
        u->processor = sentencepiece_create(model.data, model.length, err);
    return u->processor ? TAKE(u) : NULL;
}

void unigram_destroy(struct unigram *unigram)
{
    if (unigram)
        sentencepiece_destroy(unigram->processor);
    mem_free(unigram);
}

bool unigram_encode(const struct unigram *unigram, struct str word, struct tokens *out,
                    struct error *err)
{
    size_t count;

    if (!mem_reserve(&out->ids, &out->capacity, out->count + word.length, sizeof *out->ids, err) ||
        !sentencepiece_encode(unigram->processor, word.data, word.length, out->ids + out->count,
                              &count, err))
        return false;
    for (; count > 0; count--, out->count++)
        out->ids[out->count] = unigram->ids[out->ids[out->count]];
    return true;
}
