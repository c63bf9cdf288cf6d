/* What a noul's fit must beat to be of use: chance, and any one number of the state. */
#pragma once

#include "learn/metrics.h"
#include "learn/training.h"

/* Whether the answers rank true cases above false ones, at 95% confidence. */
bool baselines_beats_chance(const struct metrics *metrics);

struct baselines {
    const struct state_field *fields;
    const double *aurocs; /* of each field alone, taking more of it to mean yes */
    size_t count;
};

/* Finds the fields in the training's rows, and measures them on the judged ones. */
bool baselines_measure(struct baselines *out, const struct training *training,
                       struct observations judged, struct arena *arena, struct error *err);
