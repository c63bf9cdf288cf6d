/* Whether labels can teach anything, judged before any model is run. */
#pragma once

#include "learn/threshold.h"
#include "rows/dataset.h"

/* Fails, with the cause, on a topic of one class or with too few of a class for the targets. */
bool label_check_topic(const struct dataset *dataset, const struct topic *topic,
                       const struct targets *targets, struct error *err);
