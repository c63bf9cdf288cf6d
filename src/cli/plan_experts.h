/* What `umpire plan` says of a model's experts. A timing that was not measured is {0}. */
#pragma once

#include "family/expert_timing.h"

void plan_experts_print(const struct expert_plan *plan, const struct expert_timing *timing);

/* NULL if memory runs out. */
json_t *plan_experts_json(const struct expert_plan *plan, const struct expert_timing *timing);
