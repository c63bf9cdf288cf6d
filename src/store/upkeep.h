/* A thread that removes what is past its retention, and looks at the queue for the metrics. */
#pragma once

#include "base/error.h"

struct store_upkeep *store_upkeep_start(const char *location, double retention_days,
                                        struct error *err);

/* Accepts NULL. */
void store_upkeep_destroy(struct store_upkeep *upkeep);

/* As of a few seconds ago. Gives false if the store did not answer then. */
bool store_upkeep_count_waiting(const struct store_upkeep *upkeep, size_t *count);
