/* Step 5. From each model's logits to one distribution: calibrations are applied, and a pair's
 * views are pooled. */
#pragma once

#include "decide/resolve.h"

/* Probabilities are in the request's order. */
struct pooled {
    double p[MAX_OPTIONS];
    double views[MAX_VIEWS][MAX_OPTIONS]; /* of those that are present */
    struct thresholds thresholds;         /* the user's and the fitted ones */
    const char *calibration;              /* the id of the file that was applied, or NULL */
    unsigned reasons;                     /* that came up so far */
};

void pooling_run(struct pooled *out, const struct resolved_question *q,
                 const struct evidence *evidence);
