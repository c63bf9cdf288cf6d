/* The words in which Flan-T5 is asked. A prompt is the state, then the question. */
#pragma once

#include "family/wording.h"

/* To be answered "no" or "yes" if it is a noul, and else with an option's letter, from A. */
void t5_write_question(struct buffer *out, struct wording wording, const struct question *question);

/* A noul that has only its false criterion is asked whether that holds, so "yes" means false. */
bool t5_asks_opposite(const struct question *question);
