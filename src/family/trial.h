/* One made-up question about a made-up ticket, for timing a model and for int8's rehearsal. */
#pragma once

#include "family/model.h"

struct trial {
    const struct model *model;
    const struct sequence **sequences;
    size_t sequence_count;
    size_t tokens; /* in the pass */
};

/* The pass has `tokens` tokens, or as near to that as the question and the model allow. */
bool trial_plan(struct trial *out, const struct model *model, size_t tokens, struct arena *arena,
                struct error *err);

bool trial_digest(const struct trial *trial, struct digest *out, struct error *err);

/* The median of the seconds that its pass takes, over `runs` runs. */
enum { MAX_TRIAL_RUNS = 1000 };
double trial_seconds(const struct trial *trial, size_t runs);
