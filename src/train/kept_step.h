/* Which step a run keeps. Later steps have a lower rate and are mostly better, while the least loss
 * on a few stopping rows is mostly luck. So it is the last one that is not clearly worse. */
#pragma once

#include "train/resume.h"
#include "train/token_rows.h"

struct stopping_labels {
    double count;
    double guessing_loss; /* in all, of answering by how common each label is */
};

struct stopping_labels kept_step_count_labels(const struct token_rows *rows);

/* Records the loss on the stopping rows after the latest step, and says whether to keep that. */
bool kept_step_consider(struct run_position *at, double loss, struct stopping_labels labels);

/* Whether the run should end before its last check, since no later step is likely to be kept. */
bool kept_step_ends_early(const struct run_position *at);
