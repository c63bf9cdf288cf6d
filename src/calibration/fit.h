/* What calibration learnt about one question: how evidence becomes probabilities.
 *
 *     view    p = softmax(scale * logits + bias + feature_weights . features
 *                         + field_weights . fields + word_scale * (word weights . terms))
 *     pair    p ~ (a ^ share * b ^ (1 - share)) ^ power
 *
 * The logits are the model's own, before its default temperature. */
#pragma once

#include "calibration/evidence.h"
#include "calibration/familiarity.h"

enum { MAX_STATE_FIELDS = 64 };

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
    bool by_window; /* a noul's head takes the window that it finds likeliest to be a yes */
    double word_scale;
    double scarce_scale, scarce_handicap; /* for fit_lift_scarce(); a scale of 0 lifts nothing */
};

/* The answers that one threshold guards. */
enum side { SIDE_ALL, SIDE_YES, SIDE_NO, SIDE_COUNT };

/* What the models read of a state that is longer than one window. */
enum long_reading { READING_UNFITTED, READING_START, READING_ALL };

extern const char *const fit_reading_names[];

struct long_states {
    enum long_reading reading;
    enum combine combine; /* in place of the question's, unless it is COMBINE_DEFAULT */
};

/* How a fit did on rows that it had not seen, as its notes say. Zeros where they do not. */
struct fit_record {
    double accuracy, coverage;
    double max_error, max_miss, confidence;
};

struct fit {
    struct question question;
    struct view_fit views[MAX_VIEWS];
    double share, power; /* of the pool, when two views are present */
    const struct state_field *fields;
    size_t field_count;
    struct words words;
    const bool *scarce; /* [options]: those with too few labels for any bound; or NULL */
    struct long_states long_states;
    struct familiarity familiarity;
    struct fit_record record;
    size_t within; /* the levels by which a score may miss its label and still count as right */
    struct thresholds thresholds;
    bool unreachable[SIDE_COUNT]; /* an error rate was asked for, and no threshold gives it */
};

/* Probabilities, each [options] in the order of the evidence's question. The caller provides the
 * room. A view that is not present is left out of the pool and its probabilities are not set. */
struct calibrated {
    double *pooled;
    double *views[MAX_VIEWS];
    unsigned reasons; /* no_threshold, unfamiliar, and uncalibrated if a state field is missing */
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

/* Raises each scarce option among a view's fitted logits, until it stands to the best of the others
 * as the model alone has it, less the handicap. */
void fit_lift_scarce(float *logits, const struct fit *fit, const struct view_fit *own,
                     const struct view *view);

/* The reasons for review that the fit answers for, since its rows had them too. */
unsigned fit_waived_reasons(const struct fit *fit);
