/* A tuned model is calibrated on few rows, since its answers on those that trained it are too good.
 * A regression on words has no such trouble, so it learns from those too, as in `calibrate`. */
#pragma once

#include "clean/clean.h"
#include "learn/training.h"
#include "train/token_rows.h"

/* Starts as {0}. */
struct word_rows {
    struct observations *topics;
    struct cleaned *states; /* [examples] */
    size_t state_count;
    struct arena arena;
};

/* Lists the training rows' labels for each topic. */
bool word_rows_list(struct word_rows *out, const struct token_rows *rows, struct error *err);
void word_rows_cleanup(struct word_rows *words);
