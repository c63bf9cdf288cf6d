/* What the stages of a tokenizer hand to each other. */
#pragma once

#include "text/unicode.h"

/* The most steps in a normaliser or a pre-tokenizer. */
enum { MAX_STEPS = 16 };

/* Where a fragment begins, which decides whether it gains an opening space. */
enum opening {
    OPENS_TEXT,
    OPENS_PART, /* after an added token or a split */
    OPENS_NOTHING,
};

struct fragment {
    struct str text; /* valid UTF-8 */
    enum opening opening;
};

static inline struct fragment fragment_between(struct fragment whole, size_t from, size_t to)
{
    return (struct fragment){text_between(whole.text, from, to),
                             from == 0 ? whole.opening : OPENS_PART};
}
