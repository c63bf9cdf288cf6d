/* The labelled rows of one question, as the models saw them. */
#pragma once

#include "base/arena.h"
#include "calibration/fit.h"

#include <stdint.h>

struct observation {
    size_t example, label;
    uint64_t mark; /* rows with the same one stay in the same fold */
    /* [readouts]: in entry r, a model that has several readouts used its r-th. */
    const struct evidence *evidence;
    bool train_only; /* it was not drawn at random, so it sets no threshold and no figure */
    float weight;    /* in the fit, as for a state that often comes again; 0 counts as 1 */
    size_t repeats;  /* the other random rows that it stands for */
};

struct observations {
    const struct observation *each;
    size_t count;
};

struct training {
    const struct question *question;
    const struct observation *rows; /* by mark, so that any first few are a fair sample */
    size_t count;
    const struct identity *models;
    size_t model_count;
    double share; /* the first model's, in the answers that the daemon gives uncalibrated */
    size_t threads;
    /* More rows, which only the words learn from. Their evidence needs no views. */
    struct observations word_rows;
};

/* Sorts rows by mark, a hash, which also shuffles them. Drops those that repeat another's state and
 * label, since the binomial tests assume independent rows, and gives the number left. */
size_t observations_sort(struct observation *rows, size_t count);

static inline const json_t *training_state(const struct training *training, size_t row)
{
    return training->rows[row].evidence[0].state;
}
