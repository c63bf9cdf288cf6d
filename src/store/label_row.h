/* Writes one label, whether it came as feedback, in a file or with a decision. */
#pragma once

#include "store/db.h"

struct labeller {
    const char *name; /* may be "" */
    bool is_model;
};

/* "person" and "model", by is_model, then NULL. */
extern const char *const label_source_names[];

/* One label that is known to suit, inside a transaction. It takes the text out of the queue. A
 * model's never replaces a person's. */
bool store_put_label(struct db *db, const char *id, const char *question_key, struct str option,
                     struct labeller labeller, struct error *err);
