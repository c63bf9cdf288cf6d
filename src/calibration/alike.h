/* Whether two questions ask the same. Their ids and the order of a choice's options never count. */
#pragma once

#include "api/question.h"

/* A loose comparison ignores case, spacing, and punctuation that only separates words. */
enum likeness { ALIKE_EXACTLY, ALIKE_LOOSELY };

/* If they are alike, option i of `a` is option order[i] of `b`. */
bool questions_alike(const struct question *a, const struct question *b, enum likeness likeness,
                     size_t order[MAX_OPTIONS]);

/* If `now` seems to be an edit of `before`, what was changed, as in "its instructions"; else NULL.
 */
const char *questions_difference(const struct question *before, const struct question *now);

/* The rule for its windows, where it leaves that to the default. */
enum combine question_combine(const struct question *question);
