/* How a question has fared: its audits, and its traffic hour by hour. */
#pragma once

#include "store/question_states.h"

/* The latest labelled, randomly drawn and confident answers, oldest first. With `in_force`, only
 * those that the promise of today's version covers. */
enum { AUDIT_WRONG, AUDIT_TIME, AUDIT_VERSION };
bool store_audits(struct db *db, const struct question_state *question, bool in_force, size_t most,
                  struct db_rows *out, struct arena *arena, struct error *err);

/* The labels that were given to randomly drawn decisions since the last fallback. */
bool store_count_random_labels(struct db *db, const struct question_state *question, size_t *out,
                               struct error *err);

/* The share of the latest answers that was confident, or NaN. */
bool store_share_automated(struct db *db, const struct store_key *question, size_t latest,
                           double *out, struct error *err);

/* Adds the answers that have come since the last call, on any replica. */
bool store_count_periods(struct db *db, struct error *err);

bool store_note_drift(struct db *db, const struct store_key *question, int64_t version,
                      double score, struct error *err);

/* Those of questions that are gone. */
bool store_drop_unused_periods(struct db *db, struct error *err);

/* The questions that were asked most. */
enum { ASKED_KEY, ASKED_NAME, ASKED_DEFINITION, ASKED_DECISIONS };
bool store_asked_questions(struct db *db, size_t most, struct db_rows *out, struct arena *arena,
                           struct error *err);

/* The latest periods, oldest first. Before the hour `hourly_from`, a period is a day. */
enum { PERIOD_HOUR, PERIOD_VERSION, PERIOD_DECISIONS, PERIOD_AUTOMATED, PERIOD_DRIFT };
bool store_periods(struct db *db, const struct store_key *question, int64_t hourly_from,
                   size_t most, struct db_rows *out, struct arena *arena, struct error *err);
