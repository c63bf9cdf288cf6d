/* A slow model reads only the options that a quick one finds likeliest. */
#pragma once

#include "decide/task.h"

/* Before the quick model has run: keeps the longest options, so that a plan bounds the cost. */
bool shortlist_longest(const struct task *task, struct task_question *q);

/* Keeps those that the second view finds likeliest. */
bool shortlist_likeliest(const struct task *task, struct task_question *q);
