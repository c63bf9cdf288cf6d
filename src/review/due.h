/* When a question has enough new labels for a refit. Each one is another chance to be misled by the
 * sample, and costs more than the last, so they come at steps of growth. */
#pragma once

#include "store/question_states.h"

bool due_for_refit(const struct question_state *question, double now);
bool due_for_tuning(const struct question_state *question);

/* How long to wait between two looks at the store. Each counts all the labels. */
double due_poll_seconds(size_t labels);

/* How many labels there must be before a refit may undo a rollback. */
size_t due_after_rollback(size_t labels);
