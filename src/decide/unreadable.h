/* Signs that a model cannot read what it is given, however confident it sounds. Each function adds
 * its reasons to a mask. */
#pragma once

#include "family/family.h"

/* empty_state, and unsupported_language by the request's hint or the state's words and script. Of a
 * JSON state only the values count. */
bool unreadable_check_state(unsigned *reasons, const struct content *state, struct str hint,
                            const json_t *languages, struct error *err);

/* unsupported_language by the script of the instructions and the options. */
bool unreadable_check_question(unsigned *reasons, const struct question *question,
                               const json_t *languages, struct error *err);

/* unknown_tokens, for a state's text and its tokens. */
bool unreadable_check_tokens(unsigned *reasons, const struct tokenizer *tokenizer, struct str text,
                             struct window tokens, struct error *err);
