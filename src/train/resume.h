/* The state of a run on disk: where it stands, its weights and the optimiser's moments. It lasts
 * only as long as the run, so it is as it lies in memory, and only the same program reads it. */
#pragma once

#include "base/sha256.h"
#include "train/network.h"
#include "train/workspace.h"

struct run_position {
    uint64_t steps, tokens; /* so far */
    double position;        /* in the schedule */
    uint64_t checks, checks_since_kept, kept_step;
    double first_loss, kept_loss; /* on the rows for stopping */
    double recent_losses[3];      /* likewise, the latest first */
    double loss_limit;            /* the most that a step may have, and be kept */
    double seconds, cpu_seconds;  /* in steps and checks */
    double sharpest;              /* the largest multiple of the logits that a check tries */
};

/* `key` stands for all that decides the run's result. */
bool resume_save(const struct workspace *w, const struct digest *key, const struct run_position *at,
                 const struct network *net, struct error *err);

/* Sets `found` if there is a state with that key. Any other is removed. */
bool resume_load(bool *found, const struct workspace *w, const struct digest *key,
                 struct run_position *at, struct network *net, struct error *err);

/* The bytes of the file. */
size_t resume_size(const struct network *net);
