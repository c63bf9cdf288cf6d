/* The text that a browser shows of some HTML. */
#pragma once

#include "base/buffer.h"

/* Starts as {0}. */
struct html_page {
    struct buffer text;
    struct buffer line_marks; /* an enum line_mark for each line of the text */
    bool has_hidden_text;     /* which was left out */
};

/* With `show_hidden`, the text also has hidden elements, and the words in comments and the like.
 * `steps` is html_parse()'s. */
bool html_render(struct html_page *page, struct str html, bool show_hidden, size_t *steps,
                 struct error *err);

void html_page_cleanup(struct html_page *page);
