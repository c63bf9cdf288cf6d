/* One look at the store: what has changed there, and what this replica has to tell the others. */
#pragma once

#include "review/state.h"

/* Hold the loop's store_lock. If the store cannot be read, all stays as it was. */
bool refresh_questions(struct review_loop *loop, struct error *err);
