/* The message that asks a remote chat model one question. */
#pragma once

#include "family/wording.h"

enum { LETTER_COUNT = 26 };

/* The state comes first, so that a server can reuse it among questions. Options are lettered, in
 * their order or its reverse; a noul asks for yes or no. */
bool prompt_write(struct buffer *out, struct wording wording, const struct content *state,
                  const struct question *question, bool reversed, struct error *err);

/* The option that a reply's first token names, or -1. */
int prompt_option_of(const struct question *question, bool reversed, struct str token);
