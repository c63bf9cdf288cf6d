/* SentencePiece's Unigram model: the pieces of a word whose scores have the highest sum. */
#pragma once

#include "text/tokens.h"
#include "text/vocabulary.h"

struct unigram *unigram_create(const struct vocabulary *vocabulary, int32_t unknown,
                               struct error *err);
void unigram_destroy(struct unigram *unigram);
DEFINE_CLEANUP(unigram)

bool unigram_encode(const struct unigram *unigram, struct str word, struct tokens *out,
                    struct error *err);
