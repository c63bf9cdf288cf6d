/* Whether a model can read a text, as far as its writing systems tell.
 *
 * `languages` is a model's list of language tags, such as ["en"] or ["en", "zh"]. A list that is
 * NULL or empty, or that holds "*" or "multilingual", stands for every language. */
#pragma once

#include "base/json.h"

/* False if a real share of the text is in scripts that none of the languages is written in. A
 * foreign name, an emoji or a symbol is not. Languages that share a script are not told apart. */
bool script_text_in_languages(struct str text, const json_t *languages);

/* Whether a request's hint, such as "en", "pt-BR" or "zh_Hans", is one of the languages. */
bool script_language_is_listed(struct str hint, const json_t *languages);
