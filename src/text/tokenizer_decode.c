#include "text/pipeline.h"
#include "text/tokenizer.h"

enum {
    SPACE_MARK = 0x2581,       /* SentencePiece's */
    BYTE_ALPHABET_END = 0x144, /* of GPT-2's characters for bytes */
    NO_PIECE_HAS = 0x10fffd,   /* a private character, which reads as unknown again */
};

static void add_bytes(struct buffer *out, const char *byte_of, struct str spelling)
{
    for (size_t at = 0; at < spelling.length;) {
        int32_t code = utf8_next(spelling, &at);

        if (code < BYTE_ALPHABET_END)
            buffer_add_char(out, byte_of[code]);
    }
}

static void add_piece(struct buffer *out, struct str spelling)
{
    for (size_t at = 0; at < spelling.length;) {
        int32_t code = utf8_next(spelling, &at);

        utf8_add(out, code == SPACE_MARK ? ' ' : code);
    }
}

/* A run of tokens can begin or end inside a character. */
static void add_whole_characters(struct buffer *out, struct str bytes)
{
    for (size_t at = 0, next = 0; at < bytes.length; at = next)
        if (utf8_next(bytes, &next) < 0x80 || next > at + 1)
            buffer_add(out, text_between(bytes, at, next));
}

bool tokenizer_decode(const struct tokenizer *tokenizer, const int32_t *ids, size_t count,
                      struct buffer *out, struct error *err)
{
    CLEANUP(buffer) struct buffer bytes = {0};
    bool spells_bytes = pretokenizer_spells_bytes(tokenizer->pretokenizer);
    char byte_of[BYTE_ALPHABET_END] = {0};

    for (int byte = 0; byte <= UINT8_MAX; byte++)
        byte_of[pretokenizer_byte_spelling((uint8_t)byte)] = (char)byte;
    for (size_t i = 0; i < count; i++) {
        struct str spelling = vocabulary_spelling(&tokenizer->vocabulary, ids[i]);

        if (ids[i] == tokenizer->unknown)
            utf8_add(&bytes, NO_PIECE_HAS);
        else if (tokenizer->vocabulary.pieces[ids[i]].added)
            buffer_add(&bytes, spelling);
        else if (spells_bytes)
            add_bytes(&bytes, byte_of, spelling);
        else
            add_piece(&bytes, spelling);
    }
    add_whole_characters(out, buffer_str(&bytes));
    return buffer_check(&bytes, err) && buffer_check(out, err);
}
