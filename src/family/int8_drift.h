/* How far a model's int8 readings lie from its int16 ones, measured on built-in texts. */
#pragma once

#include "family/family.h"

enum { DRIFT_TEXTS = 16 };

struct int8_drift {
    /* The root mean square change in the likeliest option's lead over another, for the option where
     * that is largest. In logits, before any temperature. */
    float lead[QUESTION_TYPES];
    float features[]; /* [QUESTION_TYPES, DRIFT_TEXTS, feature_count]: int8's, less int16's */
};

/* Compares a model with its `int8`, or reads what an earlier start found, if `cache_dir` is not
 * NULL. The caller frees the result. */
struct int8_drift *int8_drift_measure(const struct model *model, const char *cache_dir,
                                      struct error *err);

/* Adds to `features` the likeliest drift that raises their product with `direction` by `deviations`
 * times its root mean square change. */
void int8_drift_move(float *features, const struct model *model, enum question_type type,
                     const float *direction, double deviations);
