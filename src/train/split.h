/* Which rows train, which stop the training, and which judge the result. */
#pragma once

#include "rows/dataset.h"

enum row_use {
    USE_TRAIN,
    USE_STOP,  /* they choose the step to keep, and then fit its probabilities */
    USE_JUDGE, /* they set the thresholds and give the figures, and nothing else */
    USE_NONE,
};

/* Gives [examples] uses. They go by a hash of the state, so its repeats share one. `holdout` is the
 * share that judges, or 0 for the usual. */
enum row_use *split_rows(const struct dataset *dataset, double holdout, struct arena *arena,
                         struct error *err);

/* These make datasets for a calibrator with a `holdout` of 1, which borrow from `dataset`. Both are
 * judged on the same rows. The base's is fitted on all the others, and the tuned model's on those
 * that stopped its training. */
bool split_for_base(struct dataset *out, const struct dataset *dataset, const enum row_use *uses,
                    struct arena *arena, struct error *err);
bool split_for_tuned(struct dataset *out, const struct dataset *dataset, const enum row_use *uses,
                     struct arena *arena, struct error *err);
