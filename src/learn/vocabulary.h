/* Chooses the text fields and the terms that a fit may use. */
#pragma once

#include "learn/regression.h"
#include "learn/training.h"

/* A term must be in this many different states. A rarer one leaves no trace in a file. */
enum { FEWEST_STATES_OF_TERM = 5 };

struct term_use {
    uint32_t states, field;
    bool is_word; /* and not only a pair */
};

/* Sets all of `out` but its weights, and a use for each of its terms. */
bool vocabulary_choose(struct words *out, struct term_use **uses, const struct training *training,
                       struct arena *arena, struct error *err);

/* Without weights only single words are needed, and a file should list no more. */
bool vocabulary_drop_pairs(struct words *words, struct term_use *uses, struct arena *arena,
                           struct error *err);

/* Each field's inputs have a length of 1, so a title's few terms are larger than a body's many, and
 * a fit would lean on them too much. Sets a scale for each term that takes back half of that. */
void vocabulary_even_fields(float *scales, const struct words *words, const struct term_use *uses);

bool vocabulary_read_rows(struct sparse_inputs *out, const struct words *words,
                          const struct training *training, struct arena *arena, struct error *err);
