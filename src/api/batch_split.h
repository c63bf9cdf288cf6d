/* Private to api/: finds a batch's states in a body that does not parse as a whole. */
#pragma once

#include "base/str.h"

/* Gives the number of items in the body's `states` array, and their texts unless `states` is NULL.
 * Gives 0 if quotes, brackets and commas leave any doubt where one ends. */
size_t batch_split(struct str body, struct str *states);
