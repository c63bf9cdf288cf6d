/* HTML's elements, and how a browser lays out each. */
#pragma once

#include "base/str.h"

enum html_layout {
    HTML_UNKNOWN,
    HTML_INLINE,
    HTML_EMPTY, /* inline, and without an end tag */
    HTML_IMAGE,
    HTML_BREAK,
    HTML_RULE,
    HTML_BLOCK,
    HTML_PARAGRAPH, /* a block with a blank line on each side */
    HTML_PRE,
    HTML_LIST,
    HTML_NUMBERED_LIST,
    HTML_ITEM,
    HTML_ROW,
    HTML_CELL,
    HTML_UNSHOWN, /* holds text that is not on the page */
    HTML_CODE,    /* holds a script or a style sheet */
};

/* The name may be in either case. */
enum html_layout html_layout_of(struct str name);
