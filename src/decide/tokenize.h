/* Step 2, for a local model. */
#pragma once

#include "decide/task.h"

/* Sets the task's tokens. What is plainly over the budget is refused before it is all read. */
bool tokenize_state(struct task *task, unsigned *reasons, struct error *err);
