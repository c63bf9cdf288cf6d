/* The emoji in a text.
 *
 *     for (struct str rest = text, emoji; (emoji = emoji_next(&rest)).length > 0;)
 */
#pragma once

#include "base/str.h"

/* Takes `rest` past its next emoji and gives that whole: with its skin tone and joined parts, or as
 * a flag or keycap. Empty if there is none. A sign such as © or ™ is one only if it is marked so.
 */
struct str emoji_next(struct str *rest);

/* The bytes of the emoji or sign that `text` opens with, or 0. */
size_t emoji_length(struct str text);
