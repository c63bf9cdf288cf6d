/* What the daemon is started with. */
#pragma once

#include "decide/decide.h"

struct server_options {
    struct roster_options decider;
    const json_t *flags; /* settings that override the config's "server" section; or NULL */
    const char *api_key; /* beside those of the key file; or NULL */
    const char *const
        *learner_flags; /* that name the same models to `umpire learn`; ends in NULL */
};
