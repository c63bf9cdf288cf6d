/* Runs sequences through a loaded model. */
#pragma once

#include "family/family.h"

/* For model_load(): sets room aside, so that a pass allocates nothing. */
bool model_reserve_packing(struct model *model, struct error *err);

/* Packs sequences, of at most model->limits.tokens in all, and runs them as one pass. Each one's
 * parent must be earlier in the list. One thread at a time for each engine. */
void model_run(const struct model *model, const struct sequence *const *sequences, size_t count);
