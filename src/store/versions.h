/* What was learnt about each question. A version never changes. */
#pragma once

#include "store/question_states.h"

/* schema-1.sql describes these. */
struct stored_version {
    int64_t number;
    double created_at, max_error;
    struct str summary, calibration, files, sample;
    int64_t replaced;
};

bool store_read_version(struct db *db, const struct store_key *question, int64_t number,
                        struct stored_version *out, struct arena *arena, struct error *err);

/* Puts a new version in force, ends a fallback, and sets its number. If there was a rollback, a
 * fallback or another version since `seen` was read, it does nothing and the number is 0. */
bool store_promote(struct db *db, const struct question_state *seen, struct stored_version *version,
                   struct error *err);

/* Puts an earlier version in force, or with 0 none. A fallback stays. Fails if its files
 * have been dropped. */
bool store_roll_back(struct db *db, const struct store_key *question, int64_t number,
                     size_t held_labels, struct error *err);

/* All of them: by question, the oldest first. */
enum {
    LISTED_KEY,
    LISTED_NAME,
    LISTED_NUMBER,
    LISTED_CREATED,
    LISTED_MAX_ERROR,
    LISTED_SUMMARY,
    LISTED_IN_FORCE,
    LISTED_STALE
};
bool store_list_versions(struct db *db, struct db_rows *out, struct arena *arena,
                         struct error *err);

/* Copies a folder's files into the store, and out again into a folder that exists. */
bool store_put_files(struct db *db, const char *files, const char *folder, struct error *err);
bool store_get_files(struct db *db, const char *files, const char *folder, struct error *err);

/* Keeps those of each question's last few tuned versions, of the one in force, and of the one that
 * it replaced. Call it only with the learning lock. */
bool store_drop_unused_files(struct db *db, struct error *err);
