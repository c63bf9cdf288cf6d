/* Calibrating one question: a fit, its thresholds, and how it does before and after. */
#pragma once

#include "learn/baselines.h"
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
    double holdout;      /* the share of rows kept for the thresholds alone; 0: cross-validate */
    bool holds_out_last; /* in the order of the examples, and not at random */
    const struct identity *models;
    size_t model_count, threads;
    struct answerer answerer;
    struct long_states long_states; /* how the rows' evidence was read */
    struct observations word_rows;  /* as in a training */
};

struct question_fit {
    struct question_fit_options options;
    struct trained trained;   /* its fit has the thresholds */
    size_t distinct, repeats; /* rows; a repeat has another's state and label */
    size_t fitted;            /* the distinct rows that were not held out */
    size_t train_only, long_rows;
    struct metrics before, after;         /* on rows that the fit had not seen */
    const struct observation *judged;     /* [after.count]: those rows */
    const struct prediction *predictions; /* and their answers */
    struct baselines baselines;           /* of a noul */
    bool is_at_chance;                    /* a noul, which then has no thresholds */
    bool searched[SIDE_COUNT];
    struct threshold_search searches[SIDE_COUNT];
    size_t more_labels[SIDE_COUNT]; /* estimated to reach a missing threshold; 0: no use */
};

/* A row's evidence with the fit's readouts, or with no fit the default ones. */
struct evidence question_fit_evidence(const struct question_fit_options *options,
                                      const struct observation *row, const struct fit *fit);

/* Reorders the rows. All that `out` points to is in the arena. */
bool question_fit_learn(struct question_fit *out, const struct question *question,
                        struct observation *rows, size_t count,
                        const struct question_fit_options *options, struct arena *arena,
                        struct error *err);
