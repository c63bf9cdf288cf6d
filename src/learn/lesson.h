/* Calibrating one question: a fit, its thresholds, and how it does before and after. */
#pragma once

#include "learn/metrics.h"
#include "learn/threshold.h"
#include "learn/train.h"

/* The daemon's answer on some evidence about an example: with `fit`, or uncalibrated if NULL. */
struct referee {
    bool (*judge)(const void *context, size_t example, const struct evidence *evidence,
                  const struct fit *fit, struct answer *answer, struct arena *arena,
                  struct error *err);
    const void *context;
};

struct lesson_options {
    struct targets targets;
    double holdout; /* the share of rows kept for the thresholds alone; 0: cross-validate */
    const struct identity *models;
    size_t model_count, threads;
    struct referee referee;
};

struct lesson {
    struct trained trained;   /* its fit has the thresholds */
    size_t distinct, repeats; /* rows; a repeat has another's state and label */
    size_t fitted;            /* the distinct rows that were not held out */
    size_t unlabelled_options;
    struct metrics before, after; /* on rows that the fit had not seen */
    bool searched[SIDE_COUNT];
    struct threshold_search searches[SIDE_COUNT];
    size_t more_labels[SIDE_COUNT]; /* that should give a missing threshold; 0 if none would */
};

/* Reorders the rows. All that the lesson points to is in the arena. */
bool lesson_learn(struct lesson *out, const struct question *question, struct observation *rows,
                  size_t count, const struct lesson_options *options, struct arena *arena,
                  struct error *err);
