/* Step 6. Judges an answer: thresholds, the cross-check, and the reasons for review. */
#pragma once

#include "decide/pooling.h"

/* It leaves in `pooled` only the thresholds that applied. */
bool verdict_judge(struct answer *out, const struct resolved_question *q,
                   const struct evidence *evidence, struct pooled *pooled, struct arena *arena,
                   struct error *err);

/* In a cascade, whether the first model's answer is confident, so that the second is not asked. */
bool verdict_needs_no_check(const struct resolved_question *q, const struct evidence *evidence);

/* All the reasons for review that the profile does not waive. It settles the thresholds too. */
unsigned verdict_reasons(const struct resolved_question *q, const struct evidence *evidence,
                         struct pooled *pooled);
