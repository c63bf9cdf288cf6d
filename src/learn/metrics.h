/* How good a set of answers is. Where scikit-learn has the figure, this gives the same. A figure
 * that is not defined for the rows is NaN. */
#pragma once

#include "api/answer.h"
#include "base/arena.h"
#include "learn/binomial.h"

/* An answer beside its label. */
struct prediction {
    const double *p; /* [options] */
    size_t label;
    unsigned reasons; /* none: it was confident */
    size_t example;   /* the row that it is about */
    size_t within;    /* the levels by which a score may miss and still count as right */
};

enum { RELIABILITY_BINS = 10 };

/* The answers whose top probability is in one tenth of the range. */
struct bin {
    size_t count;
    double probability, accuracy;
};

struct option_metrics {
    size_t labelled, chosen, right;
    double precision, recall, f1;
};

/* One option that was answered when another was the label. */
struct confusion {
    size_t label, answer, count;
};

/* An answer's place among all, the surest first. */
struct ranked {
    const struct prediction *prediction;
    double confidence;
    size_t wrong; /* among it and those before it */
};

struct metrics {
    size_t count, right;
    double accuracy, majority;
    struct interval accuracy_interval;
    double macro_f1;            /* over the options that were labelled or answered */
    double auroc;               /* a noul's; else the mean of one option against the rest */
    double mean_absolute_error; /* of a score */
    double brier;               /* summed over the options, and halved if there are two */
    double log_loss, ece;

    size_t within, confident, confident_wrong;
    size_t missed; /* a noul's true cases that were a confident no */
    size_t reasons[REASON_COUNT];

    struct bin bins[RELIABILITY_BINS];
    const struct option_metrics *options;
    const struct confusion *confusions; /* the commonest first */
    size_t confusion_count;
    const struct ranked *ranking; /* [count] */
};

/* Needs at least one prediction. The result borrows from them and from the arena. */
bool metrics_measure(struct metrics *out, const struct question *question,
                     const struct prediction *predictions, size_t count, struct arena *arena,
                     struct error *err);

/* The accuracy of the surest `share` of the answers. */
double metrics_accuracy_at(const struct metrics *metrics, double share);

/* Walks through the mistakes, the surest first. `*place` starts at 0. NULL after the last. */
const struct ranked *metrics_next_mistake(const struct metrics *metrics, size_t *place);

/* Beyond its tolerance, which only `accuracy` and the figures for each option ignore. */
bool prediction_is_wrong(const struct prediction *prediction, size_t options);

/* Counts from 0. Sorts the values. */
double metrics_nth_smallest(double *values, size_t count, size_t n);

/* part / whole, or NaN. */
double metrics_share(size_t part, size_t whole);
