#pragma once

#include "learn/calibrator.h"

/* Prints what was chosen for each question, and how it does before and after. */
void calibrate_summary_print(const struct calibrator *c, bool replayed);
