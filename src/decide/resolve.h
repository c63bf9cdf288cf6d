/* Step 1. Finds a request's models, calibrations and thresholds, once, whatever its states. */
#pragma once

#include "roster/roster.h"

/* How one of the profile's models is asked a question. */
struct resolved_view {
    bool asked;
    bool only_checks; /* the first model answers, so a failure of this one is no error */
    /* The question as the model reads it. Its fit is NULL if no calibration has one. */
    struct fit_match match;
    const char *calibration; /* the id of the fit's file, or NULL */
    size_t readout, wording;
    bool wants_features;
    bool in_int8; /* at first, as decide/auto_precision.h says */
    size_t step;  /* in which it is asked */
};

struct resolved_question {
    const struct question *question;
    const struct profile *profile; /* the request's, or that one's for the type */
    struct resolved_view views[MAX_VIEWS];
    enum text_format text_format; /* never the default */
    bool cascades;    /* the second view is asked only if the first one's answer needs review */
    size_t shortlist; /* the first view reads only so many of the second's best options; 0: all */
    bool joint;       /* both views have one fit, made for the two together */
    bool needs_fit;   /* the profile has calibrations */
    bool is_stale, is_unclear;
    struct thresholds
        thresholds; /* the question's, the request's, the profile's and the server's */
};

/* One model's turn, for all the questions that it can be asked by then about the same text. */
struct resolved_step {
    const struct member *member;
    enum text_format text_format;
    bool in_int8;
};

/* What a profile with models by type falls back on, when a state is too long for the one before. */
enum fallback { FALLBACK_NONE, FALLBACK_NO_CHECKS, FALLBACK_OWN_MODELS };

struct resolved {
    const struct profile *profile;
    const char *fingerprint;     /* the profile's, and its questions' versions' */
    struct resolved_step *steps; /* in order */
    size_t step_count;
    bool can_fall_back;
    struct resolved_question *questions;
    size_t question_count;
    enum long_state long_state;
    struct str language;
    size_t budget; /* in tokens; 0: each model's own */
};

bool resolve_request(struct resolved *out, const struct roster *roster,
                     const struct request *request, enum fallback fallback, struct arena *arena,
                     struct error *err);

/* For learning: every model is asked every question about the text as it is, for its features too.
 * `readouts` has one for each model, or is NULL. */
bool resolve_for_evidence(struct resolved *out, const struct roster *roster,
                          const struct request *request, const size_t *readouts,
                          struct arena *arena, struct error *err);

/* For learning: one question as if `fit`, which may be NULL, were the profile's only calibration.
 */
bool resolve_with_fit(struct resolved_question *out, const struct roster *roster,
                      const struct request *request, const struct question *question,
                      const struct fit *fit, struct arena *arena, struct error *err);
