/* The text that a model tuned from an NLI base reads after each state: statements of its questions.
 * The base has learnt to gather on those tokens what bears on them, so few rows are needed. */
#pragma once

#include "family/family.h"
#include "family/tuned_file.h"
#include "rows/dataset.h"

/* Gives the reading its hypothesis and a window to suit, or leaves it as it is if the statements
 * would fill half of that window. */
bool hypothesis_add(struct tuned_reading *reading, const struct model *base,
                    const struct dataset *dataset, struct arena *arena, struct error *err);
