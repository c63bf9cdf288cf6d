/* The metrics that come with a store. Safe from any thread. Some labels' values come from clients,
 * so their number and length are bounded. */
#pragma once

#include "base/buffer.h"
#include "server/state.h"
#include "store/writer.h"

struct store_metrics *store_metrics_create(struct error *err);
void store_metrics_destroy(struct store_metrics *metrics);

void store_metrics_count_decisions(struct store_metrics *metrics, enum write_outcome outcome,
                                   size_t count);
void store_metrics_count_labels(struct store_metrics *metrics, bool by_model, size_t count);
void store_metrics_count_answers(struct store_metrics *metrics, const struct reply *reply);

void store_metrics_write(struct buffer *out, const struct server *server, bool shows_names);
