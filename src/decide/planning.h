/* How an inquiry's rounds become a local model's sequences, within the request's budget. */
#pragma once

#include "decide/inquiry.h"

/* Sets the state's tokens. What is plainly over the budget is refused before it is all read. */
bool encode_state(struct inquiry *q, struct error *err);

/* Finds each heat's room. If a heat does not fit, its bracket is changed and `regrouped` set, and
 * the heats must be drawn again. */
bool fit_heats(struct inquiry *q, bool *regrouped, struct error *err);

/* Lays out each heat's windows and plans them. In the first round it also foresees the cost. */
bool plan_heats(struct inquiry *q, struct error *err);

/* Words the refusal of a request that costs more than `budget`, and gives false. */
bool refuse_cost(size_t budget, struct error *err);
