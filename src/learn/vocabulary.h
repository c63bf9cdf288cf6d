/* Chooses the text fields and the terms that a fit may use. */
#pragma once

#include "learn/regression.h"
#include "learn/training.h"

/* A term must be in this many different states. A rarer one leaves no trace in a file. */
enum { FEWEST_STATES_OF_TERM = 5 };

/* Sets all of `out` but its weights. `states`, if it is set, says in how many states each term is.
 */
bool vocabulary_choose(struct words *out, const uint32_t **states, const struct training *training,
                       struct arena *arena, struct error *err);

/* Reads every row's terms. */
bool vocabulary_read_rows(struct sparse_inputs *out, const struct words *words,
                          const struct training *training, struct arena *arena, struct error *err);
