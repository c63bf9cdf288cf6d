/* Chooses by cross-validation how a question's evidence should become probabilities. */
#pragma once

#include "learn/candidates.h"

extern const char *const train_method_names[];

/* The fewest labelled rows that a question is fitted on. */
enum { FEWEST_ROWS = 10 };

struct trained {
    struct fit fit; /* without thresholds; in the arena */
    enum method methods[MAX_VIEWS];
    size_t folds;
    const uint32_t *term_states; /* [fit.words.count]: how many states have each term */
    /* From fits that did not see the row: each view's logits, [rows, options], and the log loss of
     * the answer, [rows]. */
    float *unseen[MAX_VIEWS];
    const double *losses;
};

bool train(struct trained *out, const struct training *training, struct arena *arena,
           struct error *err);
