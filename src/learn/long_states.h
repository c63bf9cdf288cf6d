/* How much of a long state the models should read, and how its windows should combine.
 *
 * Every row's first window is read. A sample of the long rows is then read whole, under each rule
 * for combining, and fits on that sample decide. Only if more helps are all the rows read whole. */
#pragma once

#include "learn/evidence_table.h"

/* Fewer long rows than this show nothing, and a long state then keeps its reason for review. */
enum { FEWEST_LONG_ROWS = 20 };

/* The rows of one topic, read as its fit will read them. */
struct topic_rows {
    struct observation *rows; /* those that were not refused */
    size_t count, long_rows;
    struct long_states long_states;
};

/* Gives [topics] of them, in the source's arena. `long_state` is the user's setting. */
struct topic_rows *long_states_gather(struct evidence_source *source, enum long_state long_state,
                                      size_t threads, struct error *err);
