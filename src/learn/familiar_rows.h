/* Fits the test for the reason `unfamiliar`. It does not look at a row's label. */
#pragma once

#include "learn/train.h"

/* Sets the fit's familiarity, and `unfamiliar`. Too few rows give no test. */
bool familiar_rows_fit(struct trained *trained, const struct training *training, double max_error,
                       struct arena *arena, struct error *err);
