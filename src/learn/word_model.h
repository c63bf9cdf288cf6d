/* A regression on a state's words alone. Any model's logits may then be mixed with its own. */
#pragma once

#include "learn/candidates.h"

/* Starts as {0}, and lies in the trainer's scratch. */
struct word_model {
    struct regression regression;
    struct candidate tuned; /* with no logits if there are no words */
    float bias[MAX_OPTIONS];
};

bool word_model_tune(struct word_model *out, struct trainer *t, const struct words *words);

/* Adds the words to the best candidate, if that is clearly better. */
bool word_model_offer(const struct word_model *model, struct trainer *t,
                      struct comparison *comparison);

/* Fits it on all the rows: sets the words' weights, and its own bias. */
bool word_model_finish(struct word_model *model, struct trainer *t, struct words *words,
                       struct arena *arena);

/* Mixes the words into a view that was fitted without them, as the candidate says. */
bool word_model_mix(struct view_fit *view, const struct word_model *model,
                    const struct candidate *chosen, const struct fit *fit, struct arena *arena,
                    struct error *err);
