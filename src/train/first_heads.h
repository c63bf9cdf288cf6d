/* The heads that training starts from: fitted to the untouched encoder, as `calibrate` fits its
 * own. From random heads, the first steps would undo much of what the encoder knows. */
#pragma once

#include "train/network.h"
#include "train/token_rows.h"

/* With `embeds`, each option's own text is where its head's fit starts. */
bool first_heads_fit(struct network *net, const struct token_rows *rows, bool embeds,
                     size_t threads,
                     void (*progress)(const char *label, uint64_t done, uint64_t total),
                     struct error *err);

/* An untrained encoder's vectors lie close together, so a head that is fitted on them has large
 * weights, and each step of the encoder would throw its logits about. This scales such a head down,
 * which keeps its answers, so that training has to move the vectors apart. Gives the least scale.
 */
double first_heads_shrink(struct network *net, const struct token_rows *rows);
