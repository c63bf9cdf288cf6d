/* T5's positions, which MPNet has too: each head adds a learned number for the bucket of the
 * distance from the key to the query. */
#pragma once

#include "net/parameters.h"

/* From "relative_attention_bias.weight" in the current scope. */
struct relative relative_bias_load(struct parameters *list, size_t buckets, size_t reach,
                                   size_t heads);
