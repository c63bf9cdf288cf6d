/* BERT's WordPiece: the longest piece that fits, again and again. */
#pragma once

#include "text/tokens.h"
#include "text/vocabulary.h"

enum { WORDPIECE_MAX_PREFIX = 15, WORDPIECE_MAX_CHARACTERS = 512 };

struct wordpiece {
    char prefix[WORDPIECE_MAX_PREFIX + 1]; /* of a piece inside a word */
    size_t max_characters;                 /* a longer word is unknown */
    int32_t unknown;
};

bool wordpiece_encode(const struct wordpiece *model, const struct vocabulary *vocabulary,
                      struct str word, struct tokens *out, struct error *err);
