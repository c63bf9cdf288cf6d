/* Long work in the time that no other process wants. A low priority is not enough: it still gets
 * whole ticks of the scheduler, each longer than a small model's request. */
#pragma once

#include "base/error.h"

/* Runs it on a thread of its own, since such a thread must hold no lock that others wait for, and
 * cannot go back. On a machine with no idle time it keeps the caller's priority, so that it ends.
 */
bool idle_time_run(bool (*work)(void *context, struct error *err), void *context,
                   struct error *err);
