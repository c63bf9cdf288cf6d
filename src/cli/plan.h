#pragma once

#include "family/model.h"

/* For decider_options.before_load. Refuses a model that would run out of memory, and warns of one
 * that will be paged from disk or may not fit under load. */
bool plan_before_load(const char *name, const char *path, const struct model_options *options,
                      struct error *err);
