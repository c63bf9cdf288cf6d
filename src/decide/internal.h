/* The inside of a decider, for this folder only. */
#pragma once

#include "decide/scheduler.h"
#include "roster/roster.h"

struct decider {
    struct roster *roster;
    struct scheduler *scheduler;
};
