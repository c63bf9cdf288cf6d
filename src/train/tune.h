/* From rows to a tuned model's folder. docs/tuning.md describes the steps. */
#pragma once

#include "train/epochs.h"
#include "train/judge.h"

struct tune_options {
    const char *model, *teacher; /* the second may be NULL */
    const char *folder;
    const char *input;            /* the rows' file */
    struct roster_options roster; /* the command line's; its calibrations are the teacher's */
    struct targets targets;
    size_t seed;
    const size_t *frozen_layers; /* NULL for the usual */
    size_t epochs;               /* 0, here and below, likewise */
    double rate, holdout, time_limit;
    bool compares; /* with `calibrate` on the base, if the time limit leaves room */
    void (*progress)(const char *label, uint64_t done, uint64_t total);
};

/* Starts as {0}. */
struct tune_result {
    const char *base, *teacher; /* names without paths; the second is NULL if it gave no label */
    size_t model_labels;
    size_t rows[USE_NONE], long_rows;
    enum long_state long_state;
    struct schedule schedule;
    struct run_position at;
    bool stopped_early, ran_out_of_time;
    /* [topics] each. The first is NULL if `calibrate` did not run on the base. */
    const struct judged_question *calibrated, *tuned;
    struct arena arena;
};

/* With a teacher, the dataset is read with `keeps_unlabelled`, and gains the labels that it lacks.
 * On any failure the folder is as it was. */
bool tune(struct tune_result *out, const struct tune_options *options, struct dataset *dataset,
          struct error *err);
void tune_result_cleanup(struct tune_result *result);
