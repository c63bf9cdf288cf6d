/* From labelled rows to a calibration file. */
#pragma once

#include "base/buffer.h"
#include "learn/dataset_run.h"
#include "learn/fitted_rows.h"
#include "learn/question_fit.h"

/* Fits each question that has enough labels. Starts as {0}; borrows from the dataset and the
 * decider. */
struct calibrator {
    struct targets targets;
    double holdout;
    const char *text_format; /* in which the decider reads the states; NULL: "plain" */
    struct question_fit *questions;
    size_t question_count;
    struct fitted_rows rows;
    struct arena arena;
};

/* Fails if there is nothing to fit or a question comes twice. Needs no model. */
bool calibrator_check(const struct dataset *dataset, struct error *err);

/* The caller sets `targets`, `holdout` and `text_format` first. */
bool calibrator_run(struct calibrator *c, const struct dataset_run *run, struct error *err);
void calibrator_cleanup(struct calibrator *c);

/* Appends the calibration file. */
bool calibrator_write(struct buffer *out, const struct calibrator *c, struct error *err);
