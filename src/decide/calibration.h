/* A user's calibration file: for each question, how evidence becomes probabilities, and the
 * thresholds that were fitted on them. learn/ makes these. Immutable once loaded. */
#pragma once

#include "base/arena.h"
#include "base/mem.h"
#include "decide/evidence.h"

struct calibration *calibration_load(const char *path, struct error *err);
void calibration_destroy(struct calibration *calibration);
DEFINE_CLEANUP(calibration)

/* A short digest of its content. */
const char *calibration_id(const struct calibration *calibration);

/* Whether it was fitted for exactly these models, in this order; if not, `err` says what differs.
 */
bool calibration_suits(const struct calibration *calibration, const struct identity *models,
                       size_t count, struct error *err);

/* Fails, naming the question, if both have a fit for the same one. */
bool calibrations_disjoint(const struct calibration *a, const struct calibration *b,
                           struct error *err);

/* A fit, matched to a question as a request words it. */
struct match {
    const struct fit *fit; /* NULL if there is none */
    /* The question to run: the request's, with its options as they were fitted (their order, and
     * their names before --map-label). Option i of it is option order[i] of the request's. */
    struct question question;
    const size_t *order;
    size_t readouts[MAX_VIEWS];
    bool uses_view[MAX_VIEWS], uses_features[MAX_VIEWS];
    struct thresholds thresholds;
};

/* Finding no fit is not a failure. */
bool calibration_match(const struct calibration *calibration, const struct question *question,
                       struct match *out, struct arena *arena, struct error *err);

/* Probabilities, each [options] in the order of the evidence's question. The caller provides the
 * room. A view that is not present is left out of the pool and its probabilities are not set. */
struct calibrated {
    double *pooled;
    double *views[MAX_VIEWS];
    unsigned reasons; /* REASON_NO_THRESHOLD; REASON_UNCALIBRATED if a state field is missing */
};

void fit_apply(const struct fit *fit, const struct evidence *evidence, struct calibrated *out);
