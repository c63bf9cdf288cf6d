/* Calibrating one question: a fit, its thresholds, and how it does before and after. */
#pragma once

#include "learn/metrics.h"
#include "learn/threshold.h"
#include "learn/train.h"

/* Gives the daemon's answer on an example's evidence: with `fit`, or uncalibrated if it is NULL. */
struct answerer {
    bool (*answer)(const void *context, size_t example, const struct evidence *evidence,
                   const struct fit *fit, struct answer *answer, struct arena *arena,
                   struct error *err);
    const void *context;
};

struct question_fit_options {
    struct targets targets;
    double holdout; /* the share of rows kept for the thresholds alone; 0: cross-validate */
    const struct identity *models;
    size_t model_count, threads;
    struct answerer answerer;
};

struct question_fit {
    const struct identity *models;
    size_t model_count;
    struct trained trained;   /* its fit has the thresholds */
    size_t distinct, repeats; /* rows; a repeat has another's state and label */
    size_t fitted;            /* the distinct rows that were not held out */
    size_t unlabelled_options;
    struct metrics before, after; /* on rows that the fit had not seen */
    bool searched[SIDE_COUNT];
    struct threshold_search searches[SIDE_COUNT];
    size_t more_labels[SIDE_COUNT]; /* estimated to reach a missing threshold; 0: no use */
};

/* Reorders the rows. All that `out` points to is in the arena. */
bool question_fit_learn(struct question_fit *out, const struct question *question,
                        struct observation *rows, size_t count,
                        const struct question_fit_options *options, struct arena *arena,
                        struct error *err);
