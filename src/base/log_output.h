/* Standard error, which the log and progress reports share. Safe from any thread. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#include <stdint.h>

/* Waits for the reader, unless the queue was started: then what does not fit is dropped. */
void log_output_write(struct str line);

/* For the daemon, which must not wait for its log: from now on a thread does the writing. When
 * writes succeed again after a loss, that thread calls `report` with the lines lost, and what
 * `report` writes skips the queue. */
bool log_output_start_queue(void (*report)(uint64_t dropped), struct error *err);

/* Gives the queue a second to empty. exit() calls it; call it before _Exit(). */
void log_output_flush(void);

size_t log_output_queued_bytes(void);
uint64_t log_output_dropped_lines(void);
