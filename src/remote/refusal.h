/* Turns another server's HTTP error into ours. */
#pragma once

#include "base/json.h"

/* What a server's own message must not repeat, since ours may be logged. */
struct refusal_secrets {
    const char *key;  /* or NULL */
    struct str state; /* empty for the trial question */
};

/* Whether the same request may succeed later. `reply` may be NULL. */
bool refusal_is_passing(long status, const json_t *reply);

/* Sets `err` and gives false. A refused trial question is the fault of the settings, not of a
 * request, so it is always ERR_REMOTE. */
bool refusal_explain(long status, const json_t *reply, bool is_trial,
                     struct refusal_secrets secrets, struct error *err);
