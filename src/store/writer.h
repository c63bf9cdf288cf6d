/* Writes decisions on a thread of its own, all that are waiting in one transaction. A store that is
 * slow or fails holds up the requests under way for about a second, and then none until it is back.
 */
#pragma once

#include "store/decisions.h"

enum write_outcome { WRITE_STORED, WRITE_SLOW, WRITE_UNAVAILABLE, WRITE_OUTCOMES };

extern const char *const write_outcome_names[WRITE_OUTCOMES];

/* Fails if the location is no store for this umpire. One that is out of reach is only logged. */
struct store_writer *store_writer_start(const char *location, struct error *err);

/* No call may be under way. Accepts NULL. */
void store_writer_destroy(struct store_writer *writer);

/* Takes the batch, and waits for its commit. One that was too slow may still be stored. */
enum write_outcome store_writer_write(struct store_writer *writer, struct decision_batch *batch);

bool store_writer_is_up(struct store_writer *writer);
