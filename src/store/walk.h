/* Private to store/: goes through the decisions from the oldest, a few at a time. */
#pragma once

#include "store/db.h"
#include "store/questions.h"

/* Starts as {.before = TIME}. */
struct walk {
    double before;
    double created_at; /* of the last that was given */
    struct store_key id;
};

/* A decision is labelled if it has a label, or was audited and its text has one. */
enum { WALK_ID, WALK_CREATED_AT, WALK_IS_LABELLED };

/* Gives no rows at the end. */
bool walk_next(struct db *db, struct walk *walk, struct db_rows *rows, struct arena *arena,
               struct error *err);
