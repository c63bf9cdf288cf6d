/* Tells HTML from text that merely holds angle brackets. */
#pragma once

#include "base/str.h"

/* Whether the text is written in HTML. Code, Markdown and talk about tags are not. */
bool html_detect(struct str text);

/* Whether it has one of HTML's tags, a comment or a character reference, wherever they stand. */
bool html_has_markup(struct str text);
