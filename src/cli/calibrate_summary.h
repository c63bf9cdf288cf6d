#pragma once

#include "learn/calibrate.h"

/* Prints what was chosen for each question, and how it does before and after. */
void print_course(const struct course *course, bool replayed);
