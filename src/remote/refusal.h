/* Turns another server's HTTP error into ours. */
#pragma once

#include "base/json.h"

/* Sets `err` and gives false. `reply` may be NULL. The server's own message is added only if
 * `quote` is set, and never one that holds the `key`, which may be NULL. */
bool refusal_explain(long status, const json_t *reply, bool quote, const char *key,
                     struct error *err);
