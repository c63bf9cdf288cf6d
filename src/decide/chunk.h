/* Takes states through the steps: prepare, plan, run, pool and judge. They go a chunk at a time,
 * which shares passes among them and bounds their memory and their place in the queue. */
#pragma once

#include "decide/run.h"

/* Answers as many of the states as fill a chunk, and gives their number, or 0 on failure. */
size_t chunk_answer(struct run *run, const struct content *states, size_t count,
                    struct outcome *outcomes, struct arena *arena, struct error *err);
