/* The right answers, as reviewers give them. */
#pragma once

#include "base/buffer.h"
#include "store/decisions.h"
#include "store/label_row.h"

enum { MAX_REVIEWER_BYTES = 200 };

struct feedback {
    const char *id;
    const struct decision_batch *text; /* or NULL: written first, if the id is not yet stored */
    const json_t *labels;              /* by question's id; null withdraws one */
    struct labeller labeller;
};

/* Stores all of the labels or none, and returns once they are on disk. Appends to `standing` a JSON
 * object of all that the decision now has. A label that does not suit its question is ERR_REQUEST.
 * So is an id that is not stored, which also clears `found`. */
bool store_label(struct db *db, const struct feedback *feedback, struct buffer *standing,
                 bool *found, struct error *err);

/* As JSON: a choice's name, a score's level, or true or false. */
void store_write_label(struct buffer *out, enum question_type type, struct str option);
