/* The names by which cli/ knows family/sample_pass.h. */
#pragma once

#include "family/sample_pass.h"

#define trial sample_pass
#define trial_plan sample_pass_plan
#define trial_seconds sample_pass_seconds
#define MAX_TRIAL_RUNS SAMPLE_PASS_MAX_RUNS
