/* The text that a model tuned from an NLI base reads after each state: statements of its questions.
 * The base has learnt to gather on those tokens what bears on them, so few rows are needed. */
#pragma once

#include "family/family.h"
#include "rows/dataset.h"

/* Sets an empty text, and says so, if the statements have more than `most_tokens`. */
bool hypothesis_write(struct str *out, const struct dataset *dataset,
                      const struct tokenizer *tokenizer, size_t most_tokens, struct arena *arena,
                      struct error *err);
