/* Chooses by cross-validation how a question's evidence should become probabilities. */
#pragma once

#include "base/arena.h"
#include "calibration/fit.h"

#include <stdint.h>

/* A labelled row, as the models saw it. */
struct observation {
    size_t example, label;
    uint64_t mark; /* rows with the same one stay in the same fold */
    /* [readouts]: in entry r, a model that has several readouts used its r-th. */
    const struct evidence *evidence;
};

struct training {
    const struct question *question;
    const struct observation *rows;
    size_t count;
    const struct identity *models;
    size_t model_count;
    double share; /* the first model's, in the answers that the daemon gives uncalibrated */
    size_t threads;
};

/* From simple to rich. */
enum method { METHOD_NONE, METHOD_TEMPERATURE, METHOD_BIAS, METHOD_FIELDS, METHOD_HEAD };

extern const char *const train_method_names[];

/* The fewest labelled rows that a question is fitted on. */
enum { FEWEST_ROWS = 10 };

struct trained {
    struct fit fit; /* without thresholds; in the arena */
    enum method methods[MAX_VIEWS];
    size_t folds;
    /* [rows, options]: each view's logits, from fits that did not see the row. */
    const float *unseen[MAX_VIEWS];
};

bool train(struct trained *out, const struct training *training, struct arena *arena,
           struct error *err);
