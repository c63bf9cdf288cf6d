/* Chooses by cross-validation how a question's evidence should become probabilities. */
#pragma once

#include "learn/candidates.h"
#include "learn/vocabulary.h"

extern const char *const train_method_names[];

/* The fewest labelled rows that a question is fitted on. */
enum { FEWEST_ROWS = 10 };

struct trained {
    struct fit fit; /* without thresholds; in the arena */
    enum method methods[MAX_VIEWS];
    size_t folds;
    struct term_use *term_uses; /* [fit.words.count] */

    /* From fits that did not see the row. */
    float *unseen[MAX_VIEWS];     /* [rows, options]: each view's logits */
    const double *losses, *risks; /* [rows]: the answer's log loss, and 1 less its probability */
    const bool *unfamiliar;       /* [rows], once familiar_rows_fit() has run */
};

bool train(struct trained *out, const struct training *training, struct arena *arena,
           struct error *err);
