/* Step 1. Finds a request's models, calibrations and thresholds, once, whatever its states. */
#pragma once

#include "roster/roster.h"

/* How one of the profile's models is asked a question. */
struct resolved_view {
    bool asked;
    bool only_checks;        /* the first model answers, so a failure of this one is no error */
    struct fit_match match;  /* its fit is NULL if no calibration has one */
    const char *calibration; /* the id of the fit's file, or NULL */
    size_t readout, wording;
    bool wants_features;
};

struct resolved_question {
    const struct question *question;
    const struct profile *profile;
    struct resolved_view views[MAX_VIEWS];
    bool joint;     /* both views have one fit, made for the two together */
    bool needs_fit; /* the profile has calibrations */
    struct thresholds
        thresholds; /* the question's, the request's, the profile's and the server's */
};

struct resolved {
    const struct profile *profile;
    struct resolved_question *questions;
    size_t question_count;
    enum long_state long_state;
    struct str language;
    size_t budget; /* in tokens; 0: each model's own */
    bool cascades;
};

bool resolve_request(struct resolved *out, const struct roster *roster,
                     const struct request *request, struct arena *arena, struct error *err);

/* For learning: every model is asked every question, for its features too. `readouts` has one for
 * each model, or is NULL. */
bool resolve_for_evidence(struct resolved *out, const struct roster *roster,
                          const struct request *request, const size_t *readouts,
                          struct arena *arena, struct error *err);

/* For learning: one question as if `fit`, which may be NULL, were the profile's only calibration.
 */
bool resolve_with_fit(struct resolved_question *out, const struct roster *roster,
                      const struct request *request, const struct question *question,
                      const struct fit *fit, struct arena *arena, struct error *err);
