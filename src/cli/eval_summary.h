#pragma once

#include "report/report.h"

/* Prints a report for a terminal. */
bool eval_summary_print(const struct report *report, struct error *err);
