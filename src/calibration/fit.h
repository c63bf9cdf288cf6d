/* What calibration learnt about one question: how evidence becomes probabilities.
 *
 *     view    p = softmax(scale * logits + bias + feature_weights . features
 *                                              + field_weights . fields)
 *     pair    p ~ (a ^ share * b ^ (1 - share)) ^ power
 *
 * The logits are the model's own, before its default temperature. */
#pragma once

#include "calibration/evidence.h"

enum { MAX_STATE_FIELDS = 64, MAX_FIELD_DEPTH = 4 };

/* A pool's power lies between this and its reciprocal. */
#define LEAST_POWER 1e-3

/* A number or a boolean in a JSON state. */
struct state_field {
    const char *path[MAX_FIELD_DEPTH]; /* keys, outermost first */
    size_t depth;
    double least, most; /* as seen in fitting; a value beyond them counts as the nearer one */
    double typical;     /* stands in for a missing value */
};

struct view_fit {
    bool used;
    size_t readout;
    double scale;
    const float *bias;            /* [options], or NULL */
    const float *feature_weights; /* [options, feature_count], or NULL */
    const float *field_weights;   /* [options, fit.field_count], or NULL */
    size_t feature_count;
};

/* The answers that one threshold guards. */
enum side { SIDE_ALL, SIDE_YES, SIDE_NO, SIDE_COUNT };

struct fit {
    struct question question;
    struct view_fit views[MAX_VIEWS];
    double share, power; /* of the pool, when two views are present */
    const struct state_field *fields;
    size_t field_count;
    struct thresholds thresholds;
    bool unreachable[SIDE_COUNT]; /* an error rate was asked for, and no threshold gives it */
};

/* Probabilities, each [options] in the order of the evidence's question. The caller provides the
 * room. A view that is not present is left out of the pool and its probabilities are not set. */
struct calibrated {
    double *pooled;
    double *views[MAX_VIEWS];
    unsigned reasons; /* REASON_NO_THRESHOLD; REASON_UNCALIBRATED if a state field is missing */
};

void fit_apply(const struct fit *fit, const struct evidence *evidence, struct calibrated *out);

/* The field's value as the state has it. Fails if it is not there, or is of another type. */
bool state_field_find(const struct state_field *field, const json_t *state, double *value);

/* What a head sees of a value: sign(x) log(1 + |x|), since sizes and counts have long tails. */
double state_field_input(double value);

/* Sets the inputs of all a fit's fields. Gives false if the state lacks one. */
bool fit_read_fields(float *inputs, const struct fit *fit, const json_t *state);

/* The side that an answer falls on. */
enum side fit_side(enum question_type type, const double *p);

/* The name of a side's threshold, in a calibration file as in a request. */
const char *fit_threshold_name(enum side side);
struct threshold *fit_threshold(struct thresholds *thresholds, enum side side);

/* Whether two questions ask the same, whatever their ids and the order of a choice's options. If
 * so, option i of `a` is option order[i] of `b`. */
bool fit_questions_alike(const struct question *a, const struct question *b,
                         size_t order[MAX_OPTIONS]);
