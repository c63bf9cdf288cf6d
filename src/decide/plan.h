/* Step 3, for a local model. A round's parts become windows and sequences, within the budget. */
#pragma once

#include "decide/task.h"

/* Hosted Jev's limit on a state and all its questions. */
enum { JEV_TOKENS = 1 << 16 };

/* A runner's `plan`. In the first round it also foresees the task's cost. */
bool plan_round(struct task *task, bool *regrouped, struct error *err);

/* Words the refusal of a request that costs more than `budget`, and gives false. */
bool plan_refuse_cost(size_t budget, struct error *err);
