/* Cross-validation of a regression. */
#pragma once

#include "learn/regression.h"
#include "learn/training.h"

enum { MOST_FOLDS = 10 };

/* Assigns the rows to folds, evenly by label, and gives the number of folds; 0 on failure. */
size_t folds_assign(uint8_t *folds, const struct observation *rows, size_t count,
                    struct error *err);

/* One set of parameters for each fold, kept so that the next penalty starts from them. Starts with
 * `count` and `threads` set and the rest 0. */
struct fold_fits {
    size_t count, threads;
    float *parameters;
};

/* Sets each row's logits, [rows, options], from a fit on the other folds. */
bool folds_predict(float *logits, const struct regression *r, struct fold_fits *fits,
                   struct error *err);
void fold_fits_cleanup(struct fold_fits *fits);
