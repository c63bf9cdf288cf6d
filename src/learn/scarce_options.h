/* Options with too few labels to be learnt, as one that was added after the rows were labelled. A
 * fit would never answer them, so they keep the standing that the model gives their description. */
#pragma once

#include "learn/train.h"

/* Marks them in the fit, and lifts them in its `unseen` logits too. */
bool scarce_options_fit(struct trained *trained, const struct training *training,
                        struct arena *arena, struct error *err);
