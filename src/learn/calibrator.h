/* From labelled rows to a calibration file. */
#pragma once

#include "base/buffer.h"
#include "learn/evidence_table.h"
#include "learn/fitted_rows.h"
#include "learn/question_fit.h"

/* Fits each question that has enough labels. Borrows from the dataset and the decider. */
struct calibrator {
    /* The caller sets these, and zeroes the rest. */
    struct targets targets;
    double holdout;
    bool holds_out_last;
    const struct roster_options *options; /* those of the decider, from calibrator_options() */
    const struct observations *word_rows; /* optional: [topics], as in a training */
    struct evidence_memory *memory;       /* optional: for features, in place of the cache */

    struct evidence_source source;
    struct question_fit *questions;
    size_t question_count;
    struct fitted_rows rows;
    struct arena arena;
};

/* Loads the config without its calibrations: a fit starts from the models themselves, and a
 * profile's file may not exist yet. Sets `options->config`, which the caller destroys. */
bool calibrator_options(struct roster_options *options, struct error *err);

/* Fails if the labels can teach nothing or a question comes twice. Needs no model. */
bool calibrator_check(const struct calibrator *c, const struct dataset *dataset, struct error *err);

bool calibrator_run(struct calibrator *c, const struct dataset_run *run, struct error *err);
void calibrator_cleanup(struct calibrator *c);

/* Appends the calibration file. */
bool calibrator_write(struct buffer *out, const struct calibrator *c, struct error *err);
