/* A question's labels, as a refit reads them. Each gives rows, whose columns its enum names. */
#pragma once

#include "store/question_states.h"

enum { MOST_LABELLED_TEXTS = 20000, MOST_SAMPLED_REQUESTS = 5000 };

/* The latest texts, each with the label that stands for it. The newest comes first. */
enum { TEXT_KEY, TEXT_STATE, TEXT_SETTINGS, TEXT_LABEL, TEXT_GIVEN_AT };
bool store_labelled_texts(struct db *db, const struct store_key *question, struct db_rows *out,
                          struct arena *arena, struct error *err);

/* The random sample since the last fallback, a row for each request: by text, label and order.
 * SAMPLED_VERSION is -1 unless a version gave the answer before the text had a label. */
enum { SAMPLED_KEY, SAMPLED_LABEL, SAMPLED_SEQ, SAMPLED_VERSION, SAMPLED_ANSWER, SAMPLED_REASONS };
bool store_random_sample(struct db *db, const struct question_state *question, struct db_rows *out,
                         struct arena *arena, struct error *err);

/* For each fallback, oldest first: the options that the stale version went on to answer rightly
 * more often than not. A fallback that has none has one row with no option. */
enum { CONFIRMED_FELL_AT, CONFIRMED_OPTION };
bool store_confirmed_options(struct db *db, const struct store_key *question, struct db_rows *out,
                             struct arena *arena, struct error *err);

/* The JSON that store_read_question() takes. */
bool store_question_definition(struct db *db, const struct store_key *question, struct str *out,
                               struct arena *arena, struct error *err);
