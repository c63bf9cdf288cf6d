/* Whether a candidate may take the place of the version in force, and what is stored about it. */
#pragma once

#include "review/labelled_rows.h"
#include "store/versions.h"
#include "train/judge.h"

struct candidate_version {
    const struct labelled_rows *rows;
    const struct judged_question *judged; /* on random rows that it had not seen */
    const char *model;
    bool is_tuned;
    double max_error;
};

/* Fails with ERR_REFUSED, saying why, unless it keeps the target and is no worse than `in_force`.
 * That is zeroed for the model with no version, and NULL if there is nothing to compare with. */
bool promotion_check(const struct candidate_version *candidate,
                     const struct stored_version *in_force, struct error *err);

/* Sets the version's max_error, summary and sample. */
bool promotion_describe(struct stored_version *out, const struct candidate_version *candidate,
                        struct arena *arena, struct error *err);
