/* Servers turn the spelling of a control token into that token wherever it stands, so a user's text
 * could end its own turn. A remote's tokens are unknown, so all that has their shape is broken up.
 */
#pragma once

#include "base/buffer.h"

/* Appends the text, with a space after the opening bracket of each such spelling. */
void control_tokens_write_inert(struct buffer *out, struct str text);
