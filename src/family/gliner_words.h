/* Splits a text into the words that GLiNER tokenizes one by one. They are the matches of this
 * pattern in gliner2 2.1, ignoring case, where W is a letter, number, mark, joiner or "_":
 *
 *     https?://\S+ | www\.\S+ | [a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,} | @[a-z0-9_]+ | W+(-W+)* | \S
 *
 * A regex engine takes quadratic time over "a.a.a.a", which always might become an address. */
#pragma once

#include "base/str.h"

/* Starts as {text}. */
struct gliner_words {
    struct str text;
    size_t at;
    size_t no_address_before; /* what the last failed search for an address showed */
};

/* Empty at the end of the text. */
struct str gliner_next_word(struct gliner_words *words);
