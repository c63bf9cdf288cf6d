/* --precision auto. A state is read in int8. Each answer is then judged again with its views moved
 * as far as int8 drifts, and one that changes is asked again in int16. */
#pragma once

#include "decide/run.h"

/* For states that have run: replaces the evidence that int8 leaves in doubt. It fails as
 * run_states() does. */
bool auto_precision_repeat(struct run *run, struct state_run *states, size_t count,
                           struct arena *arena, struct error *err);
