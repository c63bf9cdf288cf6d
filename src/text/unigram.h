/* SentencePiece's Unigram model: the pieces of a word whose scores have the highest sum. */
#pragma once

#include "text/tokens.h"
#include "text/vocabulary.h"

/* The vocabulary must outlive the result. */
struct unigram *unigram_create(const struct vocabulary *vocabulary, int32_t unknown,
                               struct error *err);
void unigram_destroy(struct unigram *unigram);

bool unigram_encode(const struct unigram *u, struct str word, struct tokens *out,
                    struct error *err);
