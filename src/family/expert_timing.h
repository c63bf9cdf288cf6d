/* How long a model with experts takes over a file of rows, which it reads in full passes. */
#pragma once

#include "family/family.h"

struct expert_timing {
    double disk_rate; /* bytes a second; 0 if nothing was read */
    size_t row_tokens, rows_a_pass;
    double disk_seconds, compute_seconds; /* of a full pass, in which they overlap */
};

/* From two short passes, on a model that has run before. `streamed` is as in its expert_plan. */
bool expert_timing_measure(struct expert_timing *out, const struct model *model, uint64_t streamed,
                           struct error *err);
