/* Where each question stands in the review loop. */
#pragma once

#include "store/db.h"
#include "store/questions.h"

enum { MAX_QUESTION_STATES = 1000 };

/* schema-1.sql describes those that are columns. */
struct question_state {
    struct store_key key;
    struct str name;
    int64_t version;
    double max_error; /* that version's, or 0 */
    bool stale;
    double audits_since, alarm_at, tried_at;
    size_t tried_labels, tuned_labels, held_labels, refits, failures;
    double fell_at; /* the latest fallback, or 0 */
    size_t labels, labels_since_fall;
    size_t new_labels; /* given or corrected since the last refit */
    double labelled_at;
};

/* The questions that have a version or labels: those with versions first, then by their labels. */
struct question_state *store_question_states(struct db *db, size_t *count, struct arena *arena,
                                             struct error *err);

/* Sets `fell` unless the question has changed since `seen` was read. */
bool store_fall_back(struct db *db, const struct question_state *seen, bool *fell,
                     struct error *err);

bool store_note_alarm(struct db *db, const struct store_key *question, struct error *err);

/* Records a refit on the labels that `seen` counts, whatever came of it. */
bool store_note_refit(struct db *db, const struct question_state *seen, bool tuned, bool failed,
                      struct error *err);

/* Lets one process learn at a time. Starts as {0}, and ends with the process if need be. */
struct learning_lock {
    struct db *db; /* while it is held */
    int file;
};

/* Does not wait: `lock->db` says whether it was taken. */
bool store_lock_learning(struct learning_lock *lock, struct db *db, struct error *err);
void learning_lock_cleanup(struct learning_lock *lock);
