/* The inputs of a head: a constant, the state's numeric fields and a model's features, each
 * standardised, and the way back from weights on those to weights on the values themselves. */
#pragma once

#include "learn/regression.h"
#include "learn/training.h"

/* Finds the numbers and booleans that nearly all the states have, and that vary. */
bool inputs_find_fields(struct fit *fit, const struct training *training, struct arena *arena,
                        struct error *err);

/* The columns are in three groups, each padded with zeros, so that a prefix is a simpler model. */
struct inputs {
    float *values;           /* [rows, end] */
    float *penalties;        /* [end]; the features' are left to the regression */
    double *centres, *gains; /* [end]: a column is (value - centre) * gain */
    size_t *bags;            /* as a regression has them; NULL until inputs_add_windows() */
    size_t field_count, feature_count;
    size_t fields_at, features_at, end;
};

bool inputs_gather(struct inputs *out, const struct training *training, const struct fit *fit,
                   size_t view, size_t readout, struct error *err);
void inputs_cleanup(struct inputs *inputs);

/* Makes each row a bag: its own values, from which a fit starts, and then those of each window. */
bool inputs_add_windows(struct inputs *inputs, const struct training *training, size_t view,
                        size_t readout, struct error *err);

/* Gives a regression the constant as its only dense input, and reads an option's bias back. */
void inputs_use_constant(struct regression *r);
float inputs_constant_bias(const float *parameters, size_t option);

/* Sets a view's bias and weights from [options, width] weights on the inputs, times `factor`. */
bool inputs_unfold(struct view_fit *out, const struct inputs *inputs, const float *weights,
                   size_t options, size_t width, double factor, struct arena *arena,
                   struct error *err);
