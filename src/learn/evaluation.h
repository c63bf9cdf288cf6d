/* How a model's answers compare with labels. The answers are the daemon's own, from decide(). */
#pragma once

#include "learn/dataset_run.h"
#include "learn/metrics.h"

enum pair_result { PAIR_NONE, PAIR_UNCHECKED, PAIR_BETTER, PAIR_SAME, PAIR_WORSE };

/* A pair against the better of its models, when that answers as many rows: its surest. */
struct pair_comparison {
    enum pair_result result;
    const char *names[MAX_VIEWS];
    struct metrics alone[MAX_VIEWS]; /* with a count of 0 if it was not asked about every row */
    size_t better;
    size_t answers, pair_wrong, alone_wrong; /* the confident ones, or all if none was */
};

/* A model against the most accurate one, on the rows that just one of them got right. */
struct leader_comparison {
    const char *leader; /* NULL if it is this one */
    size_t only_leader, only_own;
    bool is_clear;
};

struct question_figures {
    const struct question *question;
    struct metrics metrics; /* with a count of 0 if no row with a label for it was answered */
    struct pair_comparison pair;
    struct leader_comparison behind;
    const char *refusal; /* why the model cannot be asked this question, or NULL */
    const char *calibration;
    bool lacks_fit; /* the model has a calibration, and it does not cover this question */
    /* The strictest that applied. A noul's are given as yes_above and no_below alone. */
    struct thresholds thresholds;
    double max_error, max_miss; /* the calibration's targets; else the default, and 0 */
    size_t picked;              /* rows that were not drawn at random */
    size_t within;              /* a score's tolerance */
    size_t fitted_on;           /* rows that the calibration had seen */
};

#define WITHIN_AS_CALIBRATED SIZE_MAX

/* Starts as {0} but for `within`; borrows from the dataset and the decider. */
struct evaluation {
    size_t within; /* the levels by which a score may miss and still count as right */
    const char *model, *fingerprint;
    size_t refused;
    double median_seconds, slow_seconds; /* of one request at a time: the 50th and 95th centiles */
    size_t timed;
    struct question_figures *questions; /* one for each topic */
    struct arena arena;
};

bool evaluation_run(struct evaluation *out, const struct dataset_run *run,
                    const struct roster_options *options, struct error *err);
void evaluation_cleanup(struct evaluation *evaluation);

/* Fills in each question's `behind`. */
bool evaluations_compare(struct evaluation *all, size_t count, const struct dataset *dataset,
                         struct error *err);
