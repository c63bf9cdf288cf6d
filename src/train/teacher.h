/* Labels from another model, for the questions that a row has no label for. They are kept in the
 * workspace as they come, so that a run that resumes does not ask for them again. */
#pragma once

#include "base/sha256.h"
#include "decide/decide.h"
#include "train/token_rows.h"
#include "train/workspace.h"

/* The caller sets the first four, and zeroes the rest. */
struct teacher {
    const struct token_rows *rows;
    size_t outputs;
    const struct workspace *workspace;
    void (*progress)(const char *label, uint64_t done, uint64_t total);

    struct decider *decider;
    const char *name;
    float *probabilities; /* [examples, outputs]; NaN where it was not asked, or did not answer */
    bool *is_given;       /* [examples, topics]: the file has the label */
    size_t *waiting, waiting_count, next; /* the examples to ask about */
    size_t refused;
    struct digest key;
    double seconds_left; /* estimated */
    struct arena arena;
};

/* Loads the options' one model, and asks it about the first few rows. */
bool teacher_begin(struct teacher *t, const struct roster_options *options, struct error *err);

/* Asks about the others, unloads the model, and adds its likeliest options to the dataset as
 * labels. `added` gets their number. */
bool teacher_finish(struct teacher *t, struct dataset *dataset, size_t *added, struct error *err);

void teacher_cleanup(struct teacher *t);
