/* One made-up question about a made-up ticket, to time a model and to balance its int8 inputs. */
#pragma once

#include "family/family.h"

struct sample_pass {
    const struct model *model;
    const struct sequence **sequences;
    size_t sequence_count;
    size_t tokens; /* in the pass */
};

/* The pass has `tokens` tokens, or as near to that as the question and the model allow. */
bool sample_pass_plan(struct sample_pass *out, const struct model *model, size_t tokens,
                      struct arena *arena, struct error *err);

bool sample_pass_digest(const struct sample_pass *sample, struct digest *out, struct error *err);

/* The median of the seconds that its pass takes, over `runs` runs. */
enum { SAMPLE_PASS_MAX_RUNS = 1000 };
double sample_pass_seconds(const struct sample_pass *sample, size_t runs);
