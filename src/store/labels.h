/* The right answers, as reviewers give them. */
#pragma once

#include "base/buffer.h"
#include "store/decisions.h"

enum { MAX_REVIEWER_BYTES = 200 };

struct labeller {
    const char *name; /* may be "" */
    bool is_model;
};

/* "person" and "model", by is_model, then NULL. */
extern const char *const label_source_names[];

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

/* One label that is known to suit, inside a transaction. It takes the text out of the queue. A
 * model's never replaces a person's. */
bool store_put_label(struct db *db, const char *id, const char *question_key, struct str option,
                     struct labeller labeller, struct error *err);

/* As JSON: a choice's name, a score's level, or true or false. */
void store_write_label(struct buffer *out, enum question_type type, struct str option);
