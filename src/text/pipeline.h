/* The stages of a tokenizer, for the files that fill them in. Text flows through them in order. */
#pragma once

#include "text/added.h"
#include "text/bpe.h"
#include "text/normalizer.h"
#include "text/pretokenizer.h"
#include "text/unigram.h"
#include "text/wordpiece.h"

struct tokenizer {
    struct added_set raw_tokens;
    struct normalizer *normalizer;
    struct added_set normalized_tokens;
    struct pretokenizer *pretokenizer;

    struct bpe *bpe; /* the model is the first of these three that is set */
    struct unigram *unigram;
    struct wordpiece wordpiece;

    struct vocabulary vocabulary;
    int32_t unknown;
};

/* From the two parts of a tokenizer.json, either of which may be NULL. Then fill the vocabulary,
 * add the added tokens, sort them, and make the model. */
struct tokenizer *tokenizer_create(const json_t *normalizer, const json_t *pretokenizer,
                                   struct error *err);

/* Makes a piece of the vocabulary an added token. */
bool tokenizer_add_token(struct tokenizer *tokenizer, struct added_token token, bool normalized,
                         struct error *err);
