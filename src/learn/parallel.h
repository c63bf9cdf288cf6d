#pragma once

#include "base/error.h"

/* Calls task(context, i, err) for each i below `count`, in order of i, on up to `threads` threads
 * of which the caller's is one. Once a task fails no more are started. */
bool parallel_for(size_t count, size_t threads, bool (*task)(void *, size_t, struct error *),
                  void *context, struct error *err);
