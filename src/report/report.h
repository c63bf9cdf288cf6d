/* The figures of `eval` and `calibrate`, as JSON for programs and HTML for people. Each function
 * appends to `out`. */
#pragma once

#include "base/buffer.h"
#include "learn/calibrator.h"
#include "learn/evaluation.h"

/* One or more models on one dataset. */
struct report {
    const struct dataset *dataset;
    const struct evaluation *evaluations;
    size_t count;
};

bool report_write_json(struct buffer *out, const struct report *report, struct error *err);
bool report_write_html(struct buffer *out, const struct report *report, struct error *err);

/* `id` is that of the file that was written. */
bool report_calibration_json(struct buffer *out, const struct calibrator *c, const char *id,
                             struct error *err);

/* Says in a sentence or two whether the pair is worth it. The models' names are not escaped. */
void report_describe_pair(struct buffer *out, const struct question_figures *figures);
