/* A regression on a state's words alone. Any model's logits may then be mixed with its own. */
#pragma once

#include "learn/candidates.h"
#include "learn/vocabulary.h"

/* Starts as {0}, and must not move. */
struct word_model {
    struct training training; /* the question's, with its `word_rows` among the rows */
    struct trainer trainer;
    struct regression regression;
    struct candidate tuned;
    const float *scales; /* [terms]: of the regression's inputs, if they were evened */
    const float *unseen; /* cross-validated logits of the question's own rows; NULL without words */
    float bias[MAX_OPTIONS];
};

/* Lists the rows that the words are to be chosen from. */
bool word_model_begin(struct word_model *out, struct trainer *t);
void word_model_cleanup(struct word_model *model);

bool word_model_tune(struct word_model *model, struct trainer *t, const struct words *words,
                     const struct term_use *uses);

/* Adds the words to the best candidate, if that is clearly better; with `word_rows`, unless it is
 * clearly worse. */
bool word_model_offer(const struct word_model *model, struct trainer *t,
                      struct comparison *comparison);

/* Fits it on all the rows: sets the words' weights, and its own bias. */
bool word_model_finish(struct word_model *model, struct words *words, struct arena *arena);

/* Mixes the words into a view that was fitted without them, as the candidate says. */
bool word_model_mix(struct view_fit *view, const struct word_model *model,
                    const struct candidate *chosen, const struct fit *fit, struct arena *arena,
                    struct error *err);
