#pragma once

#include "base/buffer.h"

/* Appends the text as Python's str.lower() gives it, for models whose upstream code calls that
 * before the tokenizer. */
void lower_case(struct str text, struct buffer *out);
