#pragma once

#include "train/tune.h"

/* On standard output, for people or as JSON. */
void tune_summary_print(const struct tune_result *result, const struct tune_options *options,
                        const struct dataset *dataset);
bool tune_summary_print_json(const struct tune_result *result, const struct dataset *dataset,
                             struct error *err);
