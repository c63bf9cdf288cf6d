/* Whether a text is in a language that a model does not read. Unlike text/script.h, this tells
 * apart languages that share an alphabet. */
#pragma once

#include "api/question.h"
#include "base/error.h"

/* Sets `*is_foreign` if a large part of the state's prose is reliably in none of `languages`. Of
 * JSON, only the values count. `languages` is a list of tags, such as ["en"] or ["en", "pt-BR"].
 * One that is NULL or empty, or that holds "*" or "multilingual", stands for every language. */
bool language_detect_foreign(bool *is_foreign, struct content state, const json_t *languages,
                             struct error *err);
