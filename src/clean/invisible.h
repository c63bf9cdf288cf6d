/* Characters that show nothing, yet split a word for a tokenizer. Those that are part of an emoji,
 * or of the spelling of a script such as Persian or Devanagari, do not count. */
#pragma once

#include "base/buffer.h"

bool invisible_is_in(struct str text);

/* Whether the text holds only these and white space. */
bool invisible_is_all(struct str text);

/* Appends the text without them. */
void invisible_drop(struct buffer *out, struct str text);

/* Whether it has a right-to-left override, under which a screen shows Latin letters backwards. */
bool invisible_has_override(struct str text);

/* The same as invisible_drop(), but what an override covers is reversed, as it is shown. */
void invisible_drop_as_shown(struct buffer *out, struct str text);
