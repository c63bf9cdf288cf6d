#pragma once

#include "learn/evaluate.h"

/* Prints a report for a terminal. */
bool print_summary(const struct report *report, struct error *err);
