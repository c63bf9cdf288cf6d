/* How a model's answers compare with labels. The answers are the daemon's own, from decide(). */
#pragma once

#include "base/buffer.h"
#include "learn/metrics.h"
#include "learn/survey.h"

enum pair_result { PAIR_NONE, PAIR_UNCHECKED, PAIR_BETTER, PAIR_SAME, PAIR_WORSE };

/* A pair against the better of its models, when that answers as many rows: its surest. */
struct pair_comparison {
    enum pair_result result;
    const char *names[MAX_VIEWS];
    struct metrics alone[MAX_VIEWS]; /* with a count of 0 if it was not asked about every row */
    size_t better;
    size_t answers, pair_wrong, alone_wrong; /* the confident ones, or all if none was */
};

struct finding {
    const struct question *question;
    struct metrics metrics; /* with a count of 0 if no row with a label for it was answered */
    struct pair_comparison pair;
    const char *calibration;
    size_t fitted_on; /* rows that the calibration had seen */
};

/* Starts as {0}; borrows from the survey. */
struct evaluation {
    const char *model, *fingerprint;
    size_t refused;
    double median_seconds, slow_seconds; /* of one request at a time: the 50th and 95th centiles */
    size_t timed;
    struct finding *findings; /* one for each topic */
    struct arena arena;
};

bool evaluate(struct evaluation *out, const struct survey *survey, struct error *err);
void evaluation_cleanup(struct evaluation *evaluation);

/* One or more models on one dataset. */
struct report {
    const struct dataset *dataset;
    const struct evaluation *evaluations;
    size_t count;
};

bool report_write_json(struct buffer *out, const struct report *report, struct error *err);
bool report_write_html(struct buffer *out, const struct report *report, struct error *err);

/* Says in a sentence or two whether the pair is worth it. The models' names are in it as typed. */
void pair_describe(struct buffer *out, const struct finding *finding);

/* Walks through the mistakes, the surest first. `*place` starts at 0. NULL after the last. */
const struct ranked *next_mistake(const struct metrics *metrics, size_t *place);
