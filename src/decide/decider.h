/* The inside of a decider, for this folder only. */
#pragma once

#include "decide/decide.h"
#include "decide/scheduler.h"
#include "roster/roster.h"

struct decider {
    struct roster *roster;
    struct scheduler *scheduler;
};
