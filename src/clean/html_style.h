/* What an element's `style` attribute does to its text. */
#pragma once

#include "base/str.h"

enum html_hiding {
    HTML_HIDING_REMOVED = 1, /* a child can undo each of the others, but not this */
    HTML_HIDING_INVISIBLE = 2,
    HTML_HIDING_NO_SIZE = 4,
    HTML_HIDING_NO_COLOUR = 8,
};

struct html_style {
    unsigned hiding;
    bool is_pre; /* spaces and newlines are kept */
};

/* `style` comes in as the parent's. */
void html_style_apply(struct html_style *style, struct str declarations);
